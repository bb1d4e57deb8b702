"""The routes about the service as a whole."""

import asyncio
import re
import time
from collections import Counter
from contextlib import closing, suppress
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel
from pydantic_core import from_json

from stream.broker.dead_letters import Letter, recent_letters
from stream.broker.topics import Topics
from stream.monitoring.health import HealthMonitor, diagnosis
from stream.monitoring.problems import Diagnosis
from stream.monitoring.status import Status
from stream.store.blocks import is_forgotten
from stream.store.connection import Store
from stream.store.view import Trending, read_trending
from stream.timeline.window import rfc3339

_BYTES_SHOWN = 500


class Overview(Diagnosis):
    # The server's clock, as a Unix time.
    now: float
    interval_seconds: int
    # None while Redis does not answer.
    status: Status | None
    # Records written to the dead-letter topic; None while Kafka does not answer.
    dead_letters: int | None


class DeadLetter(BaseModel):
    time: str
    reason: str
    topic: str
    partition: int
    offset: int
    value_start: str


class DeadLetters(BaseModel):
    # Of these letters, with the particulars of each reason left out.
    by_reason: dict[str, int]
    letters: list[DeadLetter]


def service_routes(store: Store, monitor: HealthMonitor) -> APIRouter:
    routes, settings = APIRouter(tags=["service"]), store.settings

    @routes.get("/status")
    async def status() -> Overview:
        """How the service is doing, and what is wrong. Answers in an outage too."""
        health = await asyncio.to_thread(monitor.snapshot)
        return Overview(
            **dict(diagnosis(health)),
            now=time.time(),
            interval_seconds=settings.interval,
            status=health.status,
            dead_letters=health.dead_letters,
        )

    @routes.get("/trending")
    def trending(limit: Annotated[int, Query(ge=1, le=100)] = 20) -> Trending:
        """The concepts and items with the most users in the last seven intervals."""
        if not (found := read_trending(store)):
            raise HTTPException(404, "Nothing trends before the first refresh.")
        found.concepts, found.items = found.concepts[:limit], found.items[:limit]
        return found

    @routes.get("/dead-letters")
    def dead_letters(limit: Annotated[int, Query(ge=1, le=200)] = 20) -> DeadLetters:
        """The newest records that were refused, read from their topic."""
        with closing(Topics(settings)) as topics:
            found = recent_letters(topics, limit)
        letters = [
            DeadLetter(
                time=rfc3339(letter.written_at),
                reason=letter.reason,
                topic=letter.topic,
                partition=letter.partition,
                offset=letter.offset,
                value_start="" if _is_of_forgotten(store, letter) else _start(letter),
            )
            for letter in found
        ]
        by_reason = Counter(_in_general(letter.reason) for letter in found)
        return DeadLetters(by_reason=dict(by_reason.most_common()), letters=letters)

    return routes


def _start(letter: Letter) -> str:
    return letter.value[:_BYTES_SHOWN].decode(errors="replace")


def _is_of_forgotten(store: Store, letter: Letter) -> bool:
    """By its key, or by a `user` in what would be shown, which need not be valid JSON."""
    names = [(letter.key or b"").decode(errors="replace")]
    for written in re.findall(r'"user"\s*:\s*("(?:[^"\\]|\\.)*"|\d+)', _start(letter)):
        with suppress(ValueError):
            names.append(str(from_json(written)))
    return any(is_forgotten(store, name) for name in names if name)


def _in_general(reason: str) -> str:
    return re.sub(r'".*"', '"…"', re.sub(r"^(invalid JSON).*", r"\1", reason))
