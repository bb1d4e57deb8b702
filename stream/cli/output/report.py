"""An evaluation's report, written for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.text import Text

from stream.cli.terminal import out, plain, show_table, table
from stream.evaluation.figures import kind_name
from stream.evaluation.items import BASELINE, MEASURES
from stream.evaluation.metrics import NDCG, Comparison
from stream.evaluation.report import Report
from stream.evaluation.sweep import Sweep
from stream.settings.values import spell_duration

_READERS = {"new": "new readers", "in_session": "in a session", "returning": "returning"}
_METHODS = {
    "default": "ranker",
    "trending": "most read",
    "tfidf": "ranker on tfidf's lists",
    "no_vote": "without neighbours' vote",
    "no_match": "without profile's match",
}


def show_report(report: Report) -> None:
    if report.similar_users:
        _show_similar_users(report)
    if report.next_click:
        _show_next_click("live", report.next_click["live"])
        published = f"as published every {spell_duration(report.next_click['every'])}"
        _show_next_click(published, report.next_click["published"])
    out.print("Ranges are 95% paired bootstrap intervals; * marks those that exclude zero.")
    if report.similar_users:
        out.print("The truth for similar users is made with tfidf, which favours it.")
    if report.sweep:
        out.print()
        _show_sweep(report.sweep)


def _show_next_click(mode: str, groups: Mapping[str, Any]) -> None:
    headings = "nDCG@10", "hits", "MRR", "coverage", "age", "nDCG@10 - most read"
    result = table("readers", "method", *headings)
    for group in ("all", *(name for name in _READERS if name in groups)):
        methods, label = (
            groups[group]["methods"],
            f"{_READERS.get(group, group)}, {groups[group]['clicks']:,}",
        )
        for method in (
            (m for m in _METHODS if m in methods) if group == "all" else ("default", BASELINE)
        ):
            figures = methods[method]
            cells = [plain(_number(figures[measure])) for measure in (*MEASURES[:3], "coverage")]
            cells.append(plain(_age(figures["median_age"])))
            if differences := figures.get(f"vs_{BASELINE}"):
                cells.append(_difference(differences["ndcg@10"]))
            result.add_row(plain(label), plain(_METHODS[method]), *cells)
            label = ""
    half_life = spell_duration(groups["half_life"])
    out.print(plain(f"Recommendations, {mode}: next click; most read fades by {half_life}", "bold"))
    show_table(result)


def _age(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds / 3600:,.1f} h"


def _show_similar_users(report: Report) -> None:
    title = f"Similar users: {report.users:,} regular users, split at {report.split}"
    _show(title, "similarity", report.similar_users, NDCG, "tfidf")
    title = f"Similar users: all {report.all_users['users']:,} who can be judged"
    measures = ("ndcg@10", "coverage", "churn")
    _show(title, "similarity", report.all_users["similar_users"], measures, "tfidf")
    if report.by_kind:
        kinds = {kind_name(kind): figures for kind, figures in report.by_kind.items()}
        _show(f"Each kind alone, with {report.similarity}", "kind", kinds, NDCG)


def _show(
    title: str, heading: str, methods: Comparison, measures: Sequence[str], baseline: str = ""
) -> None:
    headings = [measure.replace("ndcg", "nDCG") for measure in measures]
    result = table(heading, *headings, *([f"nDCG@10 - {baseline}"] if baseline else []))
    for method, figures in methods.items():
        cells = [plain(_number(figures[measure])) for measure in measures]
        if differences := figures.get(f"vs_{baseline}"):
            cells.append(_difference(differences["ndcg@10"]))
        result.add_row(plain(method), *cells)
    out.print(plain(title, "bold"))
    show_table(result)


def _show_sweep(sweep: Sweep) -> None:
    out.print(plain(f"Sweep: choices at the earlier split, {sweep.chosen_at}", "bold"))
    result = table("interval", "intervals", "level", "nDCG@10")
    for choice in sweep.tried:
        cells = spell_duration(choice["interval"]), choice["intervals"], choice["level"]
        won = sweep.winner.items() <= choice.items()
        result.add_row(*map(str, cells), f"{choice['ndcg@10']:.4f}{'  winner' if won else ''}")
    show_table(result)
    # The first choice tried is the current one.
    if sweep.winner.items() <= sweep.tried[0].items():
        out.print("Nothing beats your settings. For signal-stream.toml:")
    else:
        _show("The winner at the later split", "settings", sweep.later, NDCG, "current")
        sure = sweep.later["winner"]["vs_current"]["ndcg@10"]["low"] > 0
        verdict = "holds up" if sure else "is not clearly better there, so you may keep yours"
        out.print(f"The winner {verdict}. For signal-stream.toml:")
    out.print(f'\ninterval = "{spell_duration(sweep.winner["interval"])}"')
    out.print(f"intervals = {sweep.winner['intervals']}\nlevel = {sweep.winner['level']}")


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _difference(interval: Mapping[str, float]) -> Text:
    sure = interval["low"] > 0 or interval["high"] < 0
    text = "{difference:+.3f} ({low:+.3f} to {high:+.3f})".format_map(interval)
    return plain(f"{text}*" if sure else text, "bold" if sure else "")
