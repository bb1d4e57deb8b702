"""Feed: from Bluesky's public Jetstream to a topic, record for record."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlencode, urlsplit

from pydantic_core import from_json
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from stream.broker.topics import MAX_MESSAGE_BYTES, Topics
from stream.broker.writer import Writer
from stream.errors import StreamError, UnavailableError
from stream.events.platforms.bluesky import POSTS, V2_METHOD, is_notice, sender_and_time
from stream.monitoring.heartbeat import Heartbeat
from stream.store.connection import Store
from stream.store.state import read_cursor, save_cursor

log = logging.getLogger(__name__)

# Each Jetstream server stamps events by its own clock. What is read twice is dropped by its id.
_OVERLAP_MICROSECONDS = 5_000_000
_SECONDS_A_BATCH = 0.5
_LONGEST_SILENCE = 60


def feed(
    store: Store, topics: Topics, stop: threading.Event, heartbeat: Heartbeat, *, topic: str
) -> None:
    """Forward posts and account changes until `stop` is set. Safe to end at any instant."""
    topics.create_missing([topic])
    cursor, heard_at = read_cursor(store), time.monotonic()
    with (
        closing(Writer(store.settings)) as writer,
        _subscribe(store.settings.jetstream, cursor) as jetstream,
    ):
        log.info("Following Jetstream into %s", topic)
        while not stop.is_set():
            heartbeat.beat()
            if records := _receive(jetstream):
                users, times = zip(*map(_user_and_time, records), strict=True)
                writer.write(topic, ((u, r, []) for u, r in zip(users, records, strict=True)))
                # Only now, so that the cursor never passes a record that Kafka may not have.
                cursor, heard_at = max(cursor, *times), time.monotonic()
                save_cursor(store, cursor)
            elif time.monotonic() - heard_at > _LONGEST_SILENCE:
                raise UnavailableError(f"Jetstream has sent nothing for {_LONGEST_SILENCE} s.")


@contextmanager
def _subscribe(url: str, cursor: int) -> Iterator[ClientConnection]:
    parts = urlsplit(url)
    query: dict[str, object]
    if V2_METHOD in parts.path:
        # v2 refuses v1's parameters. It takes a time as its cursor too, and unlike its sequence
        # numbers, a time means the same on every server.
        query = {"collections": POSTS, "kinds": ["commit", "account"]}
    else:
        query = {"wantedCollections": POSTS}  # Account events come whatever the collections.
    if cursor:
        query["cursor"] = cursor - _OVERLAP_MICROSECONDS
    asked = urlencode(query, doseq=True)
    address = parts._replace(query=f"{parts.query}&{asked}".lstrip("&")).geturl()
    place = f"Jetstream at {parts.netloc.rpartition('@')[2]}"
    try:
        with connect(address, max_size=MAX_MESSAGE_BYTES // 2, close_timeout=1) as connection:
            yield connection
    except (OSError, WebSocketException) as error:
        if isinstance(error, InvalidStatus) and error.response.status_code in (400, 401, 404):
            raise StreamError(
                f"{place} refused the subscription (status {error.response.status_code}). "
                f"Correct --jetstream: it should end in /xrpc/{V2_METHOD}, or in /subscribe for v1."
            ) from error
        raise UnavailableError(f"{place} failed: {error}.") from error


def _receive(jetstream: ClientConnection) -> list[bytes]:
    records: list[bytes] = []
    deadline = time.monotonic() + _SECONDS_A_BATCH
    try:
        while (left := deadline - time.monotonic()) > 0:
            records.append(jetstream.recv(left, decode=False))
    except TimeoutError:
        pass
    except ConnectionClosed:
        if not records:  # Otherwise the next call raises it again.
            raise
    return records


def _user_and_time(record: bytes) -> tuple[bytes | None, int]:
    """A record without them is forwarded all the same, to be dead-lettered with its reason."""
    with suppress(ValueError):
        if isinstance(fields := from_json(record), dict):
            if is_notice(fields):
                log.warning("Jetstream says: %a", record[:300].decode(errors="replace"))
            user, microseconds = sender_and_time(fields)
            return user.encode(), microseconds
    return None, 0
