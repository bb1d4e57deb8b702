"""Lists of similar users, judged against who turned out alike in the test period.

The paper's protocol judges regular users only. `judge_everyone` judges what the service publishes.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from stream.errors import StreamError
from stream.evaluation.metrics import (
    CUTOFFS,
    DECIMALS,
    NDCG,
    Comparison,
    as_matrix,
    compare,
    grades_of,
    ndcg,
)
from stream.evaluation.split import Split
from stream.events.digests import digests
from stream.model.arrays import Floats, Ints, Mask
from stream.model.similarities import SIMILARITIES
from stream.pipeline.compared import compared_rows
from stream.pipeline.compute import compute
from stream.pipeline.counts import of_kind, rows_of_kinds, rows_of_users, rows_where, rows_within
from stream.pipeline.neighbours import Lists, SimilarityConfig
from stream.pipeline.vocabulary import number_names
from stream.timeline.window import Window

GRADES = np.repeat([2, 1], [10, 20])
DEPTH = max(CUTOFFS)
TRAIN_MENTIONS = 10
TEST_MENTIONS = 5
MAX_KINDS = 8


@dataclass(frozen=True)
class Truth:
    users: pa.Array  # those with a list in the test period
    judged: pa.Array  # those of them whose lists from training are judged
    grades: csr_array  # judged x users

    @classmethod
    def among(
        cls, known: pa.Array, counts: pa.Table, split: Split, config: SimilarityConfig
    ) -> Truth:
        """The truth for and about the `known` users. Nobody could have foretold the others."""
        rows = compared_rows(rows_within(counts, split.test), config.kinds, split.catalogue)
        # tfidf is blind to time and windows have a limit, so the period becomes two intervals:
        # one for the items, which are only compared where they are alone, and one for the rest.
        concepts, concept = number_names(rows["concept"])
        is_item = of_kind(concepts, "item")[concept]
        whole = rows.set_column(2, "interval", [is_item.astype(np.int64)])
        users = number_names(whole["user"])[0]
        unknown = digests(users.filter(~is_among(users, known))).tolist()
        lists = compute(
            whole,
            replace(split.test, end=2, length=2),
            replace(config, similarity="tfidf", top=len(GRADES), min_active=1, search="exact"),
            erasures=replace(split.erasures, hidden=split.erasures.hidden.union(unknown)),
        ).lists
        judged = is_among(lists.users, known) & (lists.neighbours[:, 0] >= 0)
        grades = as_matrix(lists.neighbours[judged], GRADES, len(lists.users))
        return cls(lists.users, lists.users.filter(judged), grades)

    def ndcg(self, lists: Lists) -> Floats:
        """Judged users x cutoffs. A user without a list scores zero."""
        return ndcg(aligned(lists, self.judged, self.users), self.grades)


def aligned(lists: Lists, rows: pa.Array, names: pa.Array) -> Ints:
    """The lists of the users `rows`, as places in `names`. Whoever is missing becomes padding."""
    padded = np.pad(lists.neighbours, ((0, 1), (0, 0)), constant_values=-1)
    return np.append(places_in(names, lists.users), -1)[padded[places_in(lists.users, rows)]]


def places_in(known: pa.Array, names: pa.Array) -> Ints:
    """The place of each name among the known ones, or -1."""
    return np.asarray(pc.index_in(names, known).fill_null(-1).to_numpy())


def is_among(names: pa.Array, known: pa.Array) -> Mask:
    return places_in(known, names) >= 0


@dataclass(frozen=True)
class Protocol:
    split: Split
    regulars: pa.Array
    counts: pa.Table  # the regulars' only, so that idf is theirs too
    truth: Truth

    @classmethod
    def prepare(cls, split: Split, config: SimilarityConfig) -> Protocol:
        """Raises StreamError, saying what is missing, if no user can be judged."""
        compared = compared_rows(split.counts, config.kinds, split.catalogue)
        trained = _users_with(TRAIN_MENTIONS, rows_within(compared, split.train))
        tested = _users_with(TEST_MENTIONS, rows_within(compared, split.test))
        regulars = trained.filter(is_among(trained, tested))
        if len(regulars) < 2:
            kinds = f" of the kinds {', '.join(config.kinds)}" if config.kinds else ""
            raise StreamError(
                f"Too few regular users to evaluate. It takes two or more with {TRAIN_MENTIONS} "
                f"mentions{kinds} from {split.train.start_time} to {split.train.end_time} (found: "
                f"{len(trained):,}) who also have {TEST_MENTIONS} from then to "
                f"{split.test.end_time} (found: {len(regulars)}). Give more events, or another "
                "--split."
            )
        counts = rows_of_users(split.counts, regulars)
        truth = Truth.among(regulars, counts, split, config)
        if not len(truth.judged):
            raise StreamError(
                f"None of the {len(regulars):,} regular users shares a concept with another from "
                f"{split.test.start_time} to {split.test.end_time}, so there is nothing to "
                "predict. Give more events, or another --split."
            )
        return cls(split, regulars, counts, truth)

    def ndcg(self, config: SimilarityConfig) -> Floats:
        """Judged users x cutoffs."""
        return self.ndcg_of(self.counts, self.split.train, config)

    def ndcg_of(self, counts: pa.Table, window: Window, config: SimilarityConfig) -> Floats:
        """The same for the regulars' counts in another window that ends by the split."""
        config = replace(config, top=DEPTH, min_active=1)
        return self.truth.ndcg(_lists(counts, window, config, self.split))

    def kinds(self) -> list[str]:
        """The kinds of concept in training, from the most mentioned, and no more than eight."""
        own = rows_within(self.counts, self.split.train)
        others = rows_where(
            compared_rows(own, (), self.split.catalogue), lambda names: ~of_kind(names, "item")
        )
        rows = pa.concat_tables([others, rows_of_kinds(own, ["item", "type"])])
        concepts, concept = number_names(rows["concept"])
        prefixes = pc.extract_regex(concepts, "^(?P<kind>[^:]*):").flatten()[0].fill_null("")
        kinds = prefixes.dictionary_encode()
        totals = np.bincount(kinds.indices.to_numpy()[concept], rows["count"].to_numpy())
        mentions = Counter(dict(zip(kinds.dictionary.to_pylist(), totals, strict=False)))
        return [kind for kind, total in mentions.most_common(MAX_KINDS) if total]


def _lists(counts: pa.Table, window: Window, config: SimilarityConfig, split: Split) -> Lists:
    return compute(counts, window, config, erasures=split.erasures, catalogue=split.catalogue).lists


def _users_with(mentions: int, counts: pa.Table) -> pa.Array:
    if not len(counts):
        return pa.array([], pa.string())
    users, user = number_names(counts["user"])
    return users.filter(np.bincount(user, counts["count"].to_numpy(), len(users)) >= mentions)


def judge_everyone(
    split: Split, config: SimilarityConfig, working_on: Callable[[str], None]
) -> tuple[int, Comparison]:
    """How many users were judged, and each similarity's nDCG, coverage and churn."""
    truth, scores, steadiness = None, {}, {}
    for name in SIMILARITIES:
        working_on(f"{name}, all users")
        named = replace(config, similarity=name, top=DEPTH)
        before, lists = (
            _lists(split.counts, window, named, split)
            for window in (split.earlier(days=1).train, split.train)
        )
        truth = truth or Truth.among(lists.users, split.counts, split, config)
        scores[name] = truth.ndcg(lists)
        coverage = round(float(np.mean(lists.neighbours[:, 0] >= 0)), DECIMALS)
        steadiness[name] = {"coverage": coverage, "churn": churn(before, lists)}
    comparison = compare(scores, NDCG, "tfidf")
    return len(scores["tfidf"]), {name: comparison[name] | steadiness[name] for name in scores}


def churn(before: Lists, after: Lists) -> float | None:
    """The part of the entries that are new, in the lists of users who had one both times."""
    had = before.neighbours[:, 0] >= 0
    now = aligned(after, before.users.filter(had), after.users)
    then = aligned(before, before.users.filter(had), after.users)
    if not (entries := np.count_nonzero(now >= 0)):
        return None
    kept = grades_of(now, as_matrix(then, np.ones(then.shape[1], np.int64), len(after.users)))
    return round(float(1 - kept.sum() / entries), DECIMALS)
