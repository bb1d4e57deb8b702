"""A whole evaluation, as `evaluate` prints it and the Python API returns it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from stream.evaluation.figures import draw
from stream.evaluation.items import ItemScores, judge_items
from stream.evaluation.metrics import NDCG, Comparison, compare
from stream.evaluation.protocol import Protocol, judge_everyone
from stream.evaluation.split import Split
from stream.evaluation.sweep import Sweep, sweep
from stream.model.similarities import SIMILARITIES
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.recommendations import RecommendConfig
from stream.pipeline.replay import Counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEW_USERS = 30
FEW_FORESEEABLE = 0.05


@dataclass(frozen=True)
class Report:
    """Figures as plain numbers, lists and dictionaries. docs/quality.md defines each of them."""

    split: str
    similarity: str  # the one in the settings, which `items`, `by_kind` and `sweep` use
    users: int
    similar_users: Comparison
    all_users: dict[str, Any]  # `users` and `similar_users` again, with nobody left out
    item_users: int
    items: Comparison
    by_kind: Comparison | None
    sweep: Sweep | None
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """What `evaluate --json` prints."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def figure(self) -> Figure:
        """The paper's two figures: nDCG by similarity and, if it was measured, by kind."""
        return draw(self.similar_users, self.by_kind, self.similarity, self.users, self.split)


def measure(
    split: Split,
    config: SimilarityConfig,
    recommending: RecommendConfig,
    *,
    by_kind: bool = False,
    sweep_with: Callable[[int], Counted] | None = None,
    working_on: Callable[[str], None] = lambda step: None,
) -> Report:
    """`sweep_with` asks for a sweep, and counts the same events by an interval of any length."""
    protocol = Protocol.prepare(split, config)
    # First, since it needs the most history: a file that is too short is refused at once.
    swept = sweep(sweep_with, protocol, config, working_on) if sweep_with else None

    def judge(configs: dict[str, SimilarityConfig], baseline: str | None = None) -> Comparison:
        scores = {}
        for name, one in configs.items():
            working_on(f"{name}, regular users")
            scores[name] = protocol.ndcg(one)
        return compare(scores, NDCG, baseline)

    similar = judge({name: replace(config, similarity=name) for name in SIMILARITIES}, "tfidf")
    kinds = judge({k: replace(config, kinds=(k,)) for k in protocol.kinds()}) if by_kind else None
    everyone, for_everyone = judge_everyone(split, config, working_on)
    working_on("recommendations")
    items = judge_items(split, config, recommending)
    users = len(protocol.truth.judged)
    return Report(
        split=split.train.end_time,
        similarity=config.similarity,
        users=users,
        similar_users=similar,
        all_users={"users": everyone, "similar_users": for_everyone},
        item_users=len(items.users) if items else 0,
        items=items.comparison() if items else {},
        by_kind=kinds,
        sweep=swept,
        notes=[*split.notes, *_cautions(users, items, recommending.kind)],
    )


def _cautions(users: int, items: ItemScores | None, kind: str) -> list[str]:
    cautions = []
    if users <= FEW_USERS:
        cautions.append(
            f"Only {users} regular users: the truth has room for {FEW_USERS}, so almost any list "
            "scores well."
        )
    if items is None:
        cautions.append(
            f"Recommendations are not judged: that takes concepts of the kind '{kind}' before the "
            "split, and a user who shares a new one after it. --recommend KIND chooses another."
        )
    elif items.foreseeable < FEW_FORESEEABLE:
        cautions.append(
            f"Of the later shares, {items.foreseeable:.1%} are of items that were fresh at the "
            "split, so no method can score well on recommendations."
        )
    return cautions
