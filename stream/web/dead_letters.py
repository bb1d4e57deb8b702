"""The routes about dead letters."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel, Field

from stream.broker.blanking import is_binary, is_of
from stream.broker.controls import ForgottenUsers
from stream.broker.dead_letters import Letter
from stream.broker.letter_index import LONGEST_PAGE, LetterIndex, Place, in_general, read_letters
from stream.broker.reader import TopicReader
from stream.broker.topics import Topics
from stream.errors import UnavailableError
from stream.monitoring.health import HealthMonitor
from stream.timeline.window import rfc3339

_BYTES_SHOWN = 500
_ID = r"^[0-9]{1,18}-[0-9]{1,9}-[0-9]{1,18}$"

type Forgotten = Collection[int]  # the digests of users


class DeadLetter(BaseModel):
    id: str
    time: str
    reason: str
    topic: str
    partition: int
    offset: int
    value_start: str
    bytes: int = Field(description="The size of the record that was refused.")
    cut: bool = Field(description="Whether `value_start` is only a part of it.")
    withheld: str | None = Field(description="Why its text is not shown, if it is not.")


class DeadLetters(BaseModel):
    by_reason: dict[str, int] = Field(description="Of the whole topic, less the particulars.")
    unread: int = Field(description="Older letters that are not in those totals. Ask again.")
    letters: list[DeadLetter]
    next: str | None = Field(description="The `before` of the next page, if there is one.")


def dead_letter_routes(monitor: HealthMonitor) -> APIRouter:
    routes, settings = APIRouter(tags=["service"]), monitor.settings
    index, users, turn = LetterIndex(), ForgottenUsers(), asyncio.Lock()

    async def in_turn[T](answer: Callable[[Topics, TopicReader, Forgotten], T]) -> T:
        """One request reads at a time, which bounds the memory. The others hold no thread."""

        def work() -> T:
            # A server that hangs would keep the turn for half a minute.
            faults = monitor.snapshot().faults
            if "kafka" in faults:
                raise UnavailableError(faults["kafka"])
            with (
                closing(Topics(settings)) as topics,
                closing(TopicReader(topics, settings.dead_letters)) as reader,
            ):
                return answer(topics, reader, users.read(topics))

        async with turn:
            return await asyncio.to_thread(work)

    def read(
        reader: TopicReader, places: list[Place], forgotten: Forgotten, size: int | None
    ) -> Iterator[tuple[Place, DeadLetter]]:
        for place, letter in read_letters(reader, settings.dead_letters, places):
            yield place, _shown(place, letter, is_of(letter, forgotten, settings), size)

    @routes.get("/dead-letters")
    async def dead_letters(
        limit: Annotated[int, Query(ge=1, le=LONGEST_PAGE)] = 20,
        reason: Annotated[str | None, Query(description="A key of `by_reason`.")] = None,
        before: Annotated[str | None, Query(pattern=_ID, description="A letter's `id`.")] = None,
    ) -> DeadLetters:
        """The records that were refused, newest first, read from their topic."""

        def page(topics: Topics, reader: TopicReader, forgotten: Forgotten) -> DeadLetters:
            index.update(topics, reader)
            places = index.newest(limit + 1, reason, _place(before) if before else None)
            found = dict(read(reader, places[:limit], forgotten, _BYTES_SHOWN))
            return DeadLetters(
                by_reason=index.totals(),
                unread=index.unread,
                letters=[found[place] for place in places if place in found],
                next=_id(places[-2]) if len(places) > limit else None,
            )

        return await in_turn(page)

    @routes.get("/dead-letters/{id}", responses={404: {"description": "No such letter."}})
    async def dead_letter(id: Annotated[str, Path(pattern=_ID)]) -> DeadLetter:
        """One letter, with all that the topic holds of its record in `value_start`."""
        place = _place(id)
        found = await in_turn(lambda _, reader, gone: dict(read(reader, [place], gone, None)))
        if place not in found:
            raise HTTPException(404, "The topic no longer holds this letter.")
        return found[place]

    return routes


def _shown(place: Place, letter: Letter, erased: bool, size: int | None) -> DeadLetter:
    withheld = None
    if erased:
        binary = "It is binary, and could be a forgotten user's."
        withheld = binary if is_binary(letter) else "Its user was forgotten."
    value = b"" if withheld else letter.value[:size]
    whole = letter.cut_from_bytes or len(letter.value)
    return DeadLetter(
        id=_id(place),
        time=rfc3339(letter.written_at),
        # A reason can quote the record.
        reason=in_general(letter.reason) if withheld else letter.reason,
        topic=letter.topic,
        partition=letter.partition,
        offset=letter.offset,
        value_start=value.decode(errors="replace"),
        bytes=whole,
        cut=not withheld and len(value) < whole,
        withheld=withheld,
    )


def _id(place: Place) -> str:
    return "-".join(map(str, place))


def _place(id: str) -> Place:
    return Place(*map(int, id.split("-")))
