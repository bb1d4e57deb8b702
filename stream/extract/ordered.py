"""Enriching a file: the records come out in the order in which they went in."""

from collections.abc import Iterable, Iterator
from typing import Any

from stream.events.posts import Instruction, Post, control_of
from stream.extract.enricher import Enricher
from stream.extract.identity import identified


def enrich_in_order(
    enricher: Enricher[int], entries: Iterable[Post | Instruction]
) -> Iterator[dict[str, Any]]:
    """An event for each post, and a control record for each instruction."""
    finished: dict[int, dict[str, Any]] = {}
    given = 0

    def due() -> Iterator[dict[str, Any]]:
        nonlocal given
        while given in finished:
            yield finished.pop(given)
            given += 1

    for number, entry in enumerate(entries):
        if isinstance(entry, Post):
            enricher.add(number, identified(entry, number))
        else:
            finished[number] = control_of(entry)
        while enricher.full:
            finished.update(enricher.take(1))
        yield from due()
    while enricher.waiting:
        finished.update(enricher.take(1))
        yield from due()
