"""`enrich FILE`: a file's posts, printed as events."""

import json
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice

from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from stream.cli.terminal import err, printable
from stream.errors import StreamError
from stream.events.files.parts import Name, describe, find_files
from stream.events.files.recording import read_files
from stream.events.platforms.dispatch import Instruction, Post, Skip, read_posts
from stream.extract.enricher import Enricher, enrich_in_order, is_bare
from stream.extract.extractor import Extractor
from stream.settings import Settings


def enrich_file(settings: Settings, names: Sequence[Name], *, strict: bool) -> None:
    tally = Counter[str]()
    entries = _entries(names, settings, strict, tally)
    # A file that cannot be read should not cost the models' download.
    if not (first := list(islice(entries, 1))):
        raise StreamError(
            f"{describe(names)} holds no posts. Each should be a platform's record, or look like "
            '{"user": "ann", "time": "2025-01-31T09:30:00Z", "text": "Off to Lisbon"}'
        )
    with closing(Enricher[int](settings, Extractor(settings))) as enricher, _progress() as bar:
        for fields in bar.track(enrich_in_order(enricher, chain(first, entries))):
            if is_bare(fields):
                tally["skipped"] += 1
            else:
                tally["written"] += 1
                print(json.dumps(fields))
    for name, counts in {"Records": tally, "Links": enricher.fetches}.items():
        if counts:
            err.print(f"{name}: {', '.join(f'{n:,} {what}' for what, n in counts.most_common())}.")


def _entries(
    names: Sequence[Name], settings: Settings, strict: bool, tally: Counter[str]
) -> Iterator[Post | Instruction]:
    """Unlike the other commands' reading, this keeps texts, and the posts with no concept yet."""
    for chunk in read_files(find_files(names), options=settings.read_options):
        faults = dict(chunk.batch.rejections)
        for row, record in enumerate(chunk.records):
            outcomes = read_posts(record, time.time(), chunk.options)
            if row in faults:
                fault = printable(f"{chunk.where(row)}: {faults[row]}.")
                if strict:
                    raise StreamError(fault)
                err.print(fault)
                tally["bad"] += 1
            # One bad post does not cost the rest of its page.
            if row not in faults or len(outcomes) > 1:
                tally.update("skipped" for each in outcomes if isinstance(each, Skip))
                yield from (each for each in outcomes if isinstance(each, Post | Instruction))


def _progress() -> Progress:
    columns = SpinnerColumn(), TextColumn("Enriched {task.completed:,.0f}"), TimeElapsedColumn()
    hidden = not err.is_terminal or sys.stdout.isatty()
    return Progress(*columns, console=err, transient=True, disable=hidden, redirect_stdout=False)
