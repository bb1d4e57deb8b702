"""The paper's protocol: lists of regular users, judged against those of the test period."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.errors import StreamError
from stream.model.arrays import Floats
from stream.pipeline.evaluation.split import Split
from stream.pipeline.evaluation.truth import DEPTH, Truth, is_among
from stream.pipeline.kinds import compared_rows, rows_of_users, rows_within
from stream.pipeline.lists import Recipe, similar_users
from stream.pipeline.names import number_names
from stream.pipeline.window import Window

TRAIN_MENTIONS = 10
TEST_MENTIONS = 5
MAX_KINDS = 8


@dataclass(frozen=True)
class Protocol:
    split: Split
    regulars: pa.Array
    counts: pa.Table  # the regulars' only, so that idf is theirs too
    truth: Truth

    @classmethod
    def prepare(cls, split: Split, recipe: Recipe) -> "Protocol":
        """Raises StreamError, saying what is missing, if no user can be judged."""
        compared = compared_rows(split.counts, split.train, recipe.kinds)
        trained = _users_with(TRAIN_MENTIONS, rows_within(compared, split.train))
        tested = _users_with(TEST_MENTIONS, rows_within(compared, split.test))
        regulars = trained.filter(is_among(trained, tested))
        if len(regulars) < 2:
            kinds = f" of the kinds {', '.join(recipe.kinds)}" if recipe.kinds else ""
            raise StreamError(
                f"Too few regular users to evaluate. It takes two or more with {TRAIN_MENTIONS} "
                f"mentions{kinds} from {split.train.start_time} to {split.train.end_time} (found: "
                f"{len(trained):,}) who also have {TEST_MENTIONS} from then to "
                f"{split.test.end_time} (found: {len(regulars)}). Give more events, or another "
                "--split."
            )
        truth = Truth.among(regulars, rows_of_users(compared, regulars), split, recipe)
        if not len(truth.judged):
            raise StreamError(
                f"None of the {len(regulars):,} regular users shares a concept with another from "
                f"{split.test.start_time} to {split.test.end_time}, so there is nothing to "
                "predict. Give more events, or another --split."
            )
        return cls(split, regulars, rows_of_users(split.counts, regulars), truth)

    def ndcg(self, recipe: Recipe) -> Floats:
        """Judged users x cutoffs."""
        return self.ndcg_of(self.counts, self.split.train, recipe)

    def ndcg_of(self, counts: pa.Table, window: Window, recipe: Recipe) -> Floats:
        """The same for the regulars' counts in another window that ends by the split."""
        recipe = replace(recipe, top=DEPTH, min_active=1)
        return self.truth.ndcg(similar_users(counts, window, recipe, self.split.erasures.hides))

    def kinds(self) -> list[str]:
        """The kinds of concept in training, from the most mentioned, and no more than eight."""
        rows = rows_within(self.counts, self.split.train)
        concepts, concept = number_names(rows["concept"])
        prefixes = pc.extract_regex(concepts, "^(?P<kind>[^:]*):").flatten()[0].fill_null("")
        kinds = prefixes.dictionary_encode()
        totals = np.bincount(kinds.indices.to_numpy()[concept], rows["count"].to_numpy())
        mentions = Counter(dict(zip(kinds.dictionary.to_pylist(), totals, strict=False)))
        return [kind for kind, total in mentions.most_common(MAX_KINDS) if total]


def _users_with(mentions: int, counts: pa.Table) -> pa.Array:
    if not len(counts):
        return pa.array([], pa.string())
    users, user = number_names(counts["user"])
    return users.filter(np.bincount(user, counts["count"].to_numpy(), len(users)) >= mentions)
