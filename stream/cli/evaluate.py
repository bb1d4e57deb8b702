"""`evaluate`: the quality of lists and recommendations on a file."""

from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream.cli.catalogue import CatalogueFiles, open_catalogue
from stream.cli.inputs import Files, Sample, Strict, open_recording
from stream.cli.options import AsJson, parse_time, with_settings
from stream.cli.terminal import err, plain, print_json
from stream.errors import StreamError
from stream.evaluation import TEST_DAYS, period_in_days
from stream.settings import Settings
from stream.settings.sections import Model, Reading, Recommending

if TYPE_CHECKING:
    from stream.evaluation.report import Report

_FIGURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


@with_settings(Model, Recommending, Reading)
def evaluate(
    settings: Settings,
    files: Files = None,
    sample: Sample = False,
    catalogue: CatalogueFiles = None,
    split: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Where testing starts; else --test-days before the end."),
    ] = None,
    test_days: Annotated[
        float | None,
        typer.Option(help=f"Days to test on; else {TEST_DAYS}, or a quarter of a shorter file."),
    ] = None,
    test_hours: Annotated[float | None, typer.Option(help="Or hours to test on.")] = None,
    items: Annotated[
        bool, typer.Option("--items", help="Judge only recommendations, which is quicker.")
    ] = False,
    by_kind: Annotated[
        bool, typer.Option("--by-kind", help="Also compare the kinds of concept.")
    ] = False,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Also look for a better level, interval and window.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the paper's two figures as PNG, SVG or PDF."),
    ] = None,
    strict: Strict = False,
    as_json: AsJson = False,
) -> None:
    """Trains on the window before the split, and tests on what users do from then on."""
    # These take most of a second to import, which --help should not pay.
    from stream.cli.output.report import show_report
    from stream.evaluation.report import measure
    from stream.evaluation.split import Split
    from stream.pipeline.replay import count, require_events

    time = None if split is None else parse_time("--split", split)
    days = period_in_days(test_days, test_hours)
    if items and (by_kind or sweep or plot):
        raise StreamError("--by-kind, --sweep and --plot are about similar users. Remove --items.")
    if plot:
        _check_plot(plot)
    source, chunks = open_recording(files, settings, sample=sample, strict=strict)
    described = open_catalogue(catalogue, settings, sample=sample, strict=strict)
    # A sweep counts the events again, by other intervals.
    if sweep:
        chunks = [chunk.without_records() for chunk in chunks]
    counted_by = cache(partial(count, chunks, catalogue=described))
    require_events(counted_by(settings.interval), source)
    with err.status("Evaluating") as status:
        report = measure(
            Split.choose(counted_by(settings.interval), time, settings.intervals, days),
            settings.similarity_config,
            settings.recommend_config,
            settings.every,
            only_items=items,
            by_kind=by_kind or plot is not None,
            sweep_with=counted_by if sweep else None,
            working_on=lambda step: status.update(plain(f"Evaluating {step}")),
        )
    for note in report.notes:
        err.print(note)
    if as_json:
        print_json(report.to_dict())
    else:
        show_report(report)
    if plot:
        _save(report, plot)


def _check_plot(path: Path) -> None:
    """Fail before the long work, not after it."""
    if path.suffix.lower() not in _FIGURE_SUFFIXES:
        raise StreamError(f"--plot: {path} should end in one of {', '.join(_FIGURE_SUFFIXES)}.")
    if not path.parent.is_dir():
        raise StreamError(f"--plot: the folder {path.parent} does not exist.")
    from stream.evaluation.figures import blank_figure

    blank_figure()


def _save(report: Report, path: Path) -> None:
    try:
        report.figure().savefig(path)
    except OSError as error:
        raise StreamError(f"--plot: {path} cannot be written: {error.strerror}.") from None
    err.print(f"The figures are in {path}.")
