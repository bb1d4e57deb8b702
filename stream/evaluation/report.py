"""A whole evaluation, as `evaluate` prints it and the Python API returns it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from stream.errors import StreamError
from stream.evaluation.figures import draw
from stream.evaluation.items import judge_items
from stream.evaluation.metrics import NDCG, Comparison, compare
from stream.evaluation.protocol import Protocol, judge_everyone
from stream.evaluation.split import Split
from stream.evaluation.sweep import Sweep, sweep
from stream.model.similarities import SIMILARITIES
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.recommend.config import RecommendConfig
from stream.pipeline.replay import Counted
from stream.timeline.window import rfc3339

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEW_USERS = 30
FEW_FORESEEABLE = 0.05


@dataclass(frozen=True)
class Report:
    """Figures as plain numbers, lists and dictionaries. docs/quality.md defines each of them."""

    split: str
    similarity: str  # the one in the settings, which `items`, `by_kind` and `sweep` use
    notes: list[str]
    # Zero or empty where there was nothing to judge.
    users: int = 0
    similar_users: Comparison = field(default_factory=dict)
    # `users` and `similar_users` again, with nobody left out.
    all_users: dict[str, Any] = field(default_factory=lambda: {"users": 0, "similar_users": {}})
    item_users: int = 0
    items: Comparison = field(default_factory=dict)  # live, for all readers
    next_click: dict[str, Any] = field(default_factory=dict)
    by_kind: Comparison | None = None
    sweep: Sweep | None = None

    def to_dict(self) -> dict[str, Any]:
        """What `evaluate --json` prints."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def figure(self) -> Figure:
        """The paper's two figures: nDCG by similarity and, if it was measured, by kind."""
        if not self.similar_users:
            raise StreamError("The figures are of similar users, and those were not judged.")
        return draw(self.similar_users, self.by_kind, self.similarity, self.users, self.split)


def measure(
    split: Split,
    config: SimilarityConfig,
    recommending: RecommendConfig,
    every: float,
    *,
    only_items: bool = False,
    by_kind: bool = False,
    sweep_with: Callable[[int], Counted] | None = None,
    working_on: Callable[[str], None] = lambda step: None,
) -> Report:
    """`sweep_with` asks for a sweep, and counts the same events by an interval of any length.

    Raises StreamError if nothing can be judged, or not what was asked for.
    """
    kind = recommending.kind
    report = Report(rfc3339(split.at), config.similarity, notes=[*split.notes])
    failure = None
    if not only_items:
        try:
            protocol = Protocol.prepare(split, config)
        except StreamError as error:
            if by_kind or sweep_with:
                raise
            failure = error
        else:
            report = _with_similar_users(report, protocol, config, by_kind, sweep_with, working_on)

    working_on("recommendations")
    items = judge_items(split, config, recommending, every)
    if items is None:
        no_items = (
            f"Recommendations are not judged: that takes concepts of the kind '{kind}' before the "
            "split, and a user who shares a new one after it. --recommend KIND chooses another."
        )
        if only_items or failure:
            raise failure or StreamError(no_items)
        return replace(report, notes=[*report.notes, no_items])
    if failure:
        report.notes.append(f"Similar users are not judged. {failure}")
    if items.foreseeable < FEW_FORESEEABLE:
        report.notes.append(
            f"Of the clicks, {items.foreseeable:.1%} are on an item that someone had read before, "
            "so no method can score well on recommendations."
        )
    methods = items.next_click["live"]["all"]["methods"]
    live = {method: methods[method] for method in ("default", "trending", "tfidf")}
    return replace(report, item_users=items.users, items=live, next_click=items.next_click)


def _with_similar_users(
    report: Report,
    protocol: Protocol,
    config: SimilarityConfig,
    by_kind: bool,
    sweep_with: Callable[[int], Counted] | None,
    working_on: Callable[[str], None],
) -> Report:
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
    everyone, for_everyone = judge_everyone(protocol.split, config, working_on)
    if (users := len(protocol.truth.judged)) <= FEW_USERS:
        report.notes.append(
            f"Only {users} regular users: the truth has room for {FEW_USERS}, so almost any list "
            "scores well."
        )
    all_users = {"users": everyone, "similar_users": for_everyone}
    return replace(
        report, users=users, similar_users=similar, all_users=all_users, by_kind=kinds, sweep=swept
    )
