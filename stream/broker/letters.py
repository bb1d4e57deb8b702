"""Reading the dead letters back, and sending them again."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

from kafka import OffsetAndMetadata, TopicPartition, errors

from stream.broker.connection import kafka_errors
from stream.broker.reader import Reader
from stream.broker.topics import Topics
from stream.broker.writer import Writer
from stream.offsets import Partition


class Letter(NamedTuple):
    written_at: float
    reason: str
    topic: str
    partition: int
    offset: int
    cut_from_bytes: int | None
    key: bytes | None
    value: bytes


def recent_letters(topics: Topics, limit: int) -> list[Letter]:
    """The newest `limit` dead letters, newest first. Reads no more than that of each partition."""
    name = topics.settings.dead_letters
    starts = topics.starts(name)
    offsets = {p: max(end.offset - limit, starts[p]) for p, end in topics.ends(name).items()}
    with closing(Reader(topics, name, offsets)) as reader:
        letters = [letter for _, letter in _distinct(reader.to_end())]
    return sorted(letters, key=lambda one: (one.written_at, one.offset), reverse=True)[:limit]


def resend(topics: Topics) -> tuple[int, int]:
    """Send each letter back to the events topic, once. Returns (sent, cut and so not sent).

    How far that has got is kept as the offsets of the group GROUP.dead-letters.
    """
    settings = topics.settings
    group = f"{settings.group_id}.dead-letters"
    done = topics.ask(lambda admin: admin.list_group_offsets(group)).get(group, {})
    # The service may refuse a letter again while this runs, and that must not go round for ever.
    ends = topics.ends(settings.dead_letters)
    sent = cut = 0
    reader = Reader(topics, settings.dead_letters)
    with closing(reader), closing(Writer(settings)) as writer:

        def messages() -> Iterator[tuple[bytes | None, bytes, list[tuple[str, bytes]]]]:
            nonlocal sent, cut
            for record, letter in _distinct(reader.to_end()):
                place = Partition(record.topic, record.partition)
                first = done[place].offset if place in done else 0
                if not first <= record.offset < ends[place].offset:
                    continue
                if letter.cut_from_bytes:
                    cut += 1
                else:
                    sent += 1
                    yield letter.key, letter.value, []

        writer.write(settings.events, messages())
    offsets = {TopicPartition(*p): OffsetAndMetadata(end.offset, "", -1) for p, end in ends.items()}
    for failure in topics.ask(lambda admin: admin.alter_group_offsets(group, offsets)).values():
        if failure is not errors.NoError:
            with kafka_errors(settings):
                raise failure(group)
    return sent, cut


def _distinct(records: Iterable[Any]) -> Iterator[tuple[Any, Letter]]:
    """Dead letters are written at least once, so a record can have several."""
    seen: set[int] = set()
    for record in records:
        headers = {name: (value or b"").decode(errors="replace") for name, value in record.headers}
        if not headers.keys() >= {"reason", "topic", "partition", "offset"}:
            continue  # not ours
        letter = Letter(
            record.timestamp / 1000,
            headers["reason"],
            headers["topic"],
            int(headers["partition"]),
            int(headers["offset"]),
            int(headers.get("cut-from-bytes", 0)) or None,
            record.key,
            record.value or b"",
        )
        if (identity := hash(letter[2:])) not in seen:
            seen.add(identity)
            yield record, letter
