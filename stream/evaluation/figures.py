"""The paper's Figures 3 and 4, for the user's own data."""

from typing import TYPE_CHECKING

import numpy as np

from stream.errors import StreamError
from stream.evaluation.metrics import CUTOFFS, NDCG, Comparison

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#999999", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")


def blank_figure() -> Figure:
    """Raises StreamError if the optional library is missing."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise StreamError(
            "Figures need matplotlib. Install it with: pip install 'signal-stream[plot]'"
        ) from None
    return Figure(layout="constrained", dpi=150)


def draw(
    similar: Comparison, by_kind: Comparison | None, similarity: str, users: int, split: str
) -> Figure:
    panels = {"By similarity": similar}
    if by_kind:
        named = {kind_name(kind): figures for kind, figures in by_kind.items()}
        panels[f"By kind of concept, with {similarity}"] = named
    figure = blank_figure()
    figure.set_size_inches(5.5 * len(panels), 4.2)
    figure.suptitle(f"Similar users: {users:,} regular users, split at {split}", fontsize=11)
    [row] = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    for axes, (title, methods) in zip(row, panels.items(), strict=True):
        _bars(axes, title, methods)
    row[0].set_ylabel("mean nDCG")
    return figure


def kind_name(kind: str) -> str:
    return kind or "(bare names)"


def _bars(axes: Axes, title: str, methods: Comparison) -> None:
    width, groups = 0.8 / max(len(methods), 2), np.arange(len(CUTOFFS))
    bars = [
        axes.bar(
            groups + (place - (len(methods) - 1) / 2) * width,
            [figures[measure] for measure in NDCG],
            width,
            color=_COLOURS[place],
        )
        for place, figures in enumerate(methods.values())
    ]
    axes.set_title(title, fontsize=10)
    axes.set_xticks(groups, [f"nDCG@{cutoff}" for cutoff in CUTOFFS])
    axes.grid(axis="y", color="0.9")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    legend = axes.legend(
        bars, list(methods), loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=4, frameon=False
    )
    # Kinds are the user's text, in which dollar signs must not start a formula.
    for text in legend.get_texts():
        text.set_parse_math(False)
