"""Giving dead letters another try. However often that happens, an event counts once."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from stream.broker.blanking import is_ours, possible_users
from stream.broker.controls import ControlWriter, ForgottenUsers, Stretch, read_resent
from stream.broker.dead_letters import DeadLetterWriter, Letter, distinct_letters
from stream.broker.reader import TopicReader
from stream.broker.topics import Topics
from stream.broker.writer import Writer
from stream.events.batch import Batch
from stream.events.decode import decode
from stream.events.digests import user_digest
from stream.events.files.chunk import Chunk
from stream.events.places import id_at, identified
from stream.offsets import Mark, Partition
from stream.settings import Settings

_BYTES_AT_ONCE = 8 << 20
_LETTERS_AT_ONCE = 10_000


class Resent(NamedTuple):
    sent: int
    cut: int  # and so not sent


def resend(topics: Topics) -> Resent:
    """Give each letter one more try. One that fails again becomes a new letter."""
    settings = topics.settings
    # The service may refuse a letter again while this runs, and that must not go round for ever.
    ends = topics.ends(settings.dead_letters)
    done = read_resent(topics, ends) or _group_offsets(topics, ends)
    # A rebuild writes the same letters again.
    resent = {letter.identity for letter in _letters(topics, {}, done)}
    waiting = _letters(topics, done, {partition: end.offset for partition, end in ends.items()})
    forgotten, sent, cut = ForgottenUsers().read(topics), 0, 0
    with closing(Writer(settings)) as writer, closing(ControlWriter(settings)) as controls:
        for some in _in_batches(one for one in waiting if one.identity not in resent):
            whole = [letter for letter in some if not letter.cut_from_bytes]
            cut += len(some) - len(whole)
            whole = [one for one in whole if not _is_forgotten(settings, one, forgotten)]
            # Ingest has noted these too, unless the letter is from version 0.1.0.
            controls.save(refused=map(Stretch.of, whole))
            _send_back(settings, writer, whole, forgotten)
            sent += len(whole)
        controls.save_resent(ends)
    return Resent(sent, cut)


def _group_offsets(topics: Topics, ends: Mapping[Partition, Mark]) -> dict[Partition, int]:
    """Where version 0.1.0 noted how far it had resent."""
    group = f"{topics.settings.group_id}.dead-letters"
    found = topics.ask(lambda admin: admin.list_group_offsets(group)).get(group, {})
    return {partition: found[partition].offset for partition in ends if partition in found}


def _letters(
    topics: Topics, starts: Mapping[Partition, int], ends: Mapping[Partition, int]
) -> Iterator[Letter]:
    with closing(TopicReader(topics, topics.settings.dead_letters, starts)) as reader:
        yield from distinct_letters(
            record
            for record in reader.to_end()
            if record.offset < ends.get(Partition(record.topic, record.partition), 0)
        )


def _in_batches(letters: Iterable[Letter]) -> Iterator[list[Letter]]:
    batch: list[Letter] = []
    size = 0
    for letter in letters:
        batch.append(letter)
        size += len(letter.value)
        if size >= _BYTES_AT_ONCE or len(batch) == _LETTERS_AT_ONCE:
            yield batch
            batch, size = [], 0
    yield batch


def _is_forgotten(settings: Settings, letter: Letter, forgotten: Mapping[int, float]) -> bool:
    """One that only holds such a name is sent if it now reads as someone else's."""
    if not forgotten or not _erased(letter, possible_users(letter, settings), forgotten):
        return False
    users = _decoded(settings, [letter]).accepted["user"].drop_null().to_pylist()
    return all(_erased(letter, [user], forgotten) for user in users)


def _decoded(settings: Settings, letters: list[Letter]) -> Batch:
    """They are all ours, or all mapped."""
    options = settings.read_options.on_topic(own=is_ours(letters[0], settings))
    stamps = np.array([one.timestamp for one in letters]) / 1000
    return decode([one.value for one in letters], time.time(), options, stamps)


def _erased(letter: Letter, users: Iterable[str], forgotten: Mapping[int, float]) -> bool:
    """Sending it would keep a forgotten user's record for another retention."""
    return any(forgotten.get(user_digest(user), -1) >= letter.timestamp / 1000 for user in users)


def _send_back(
    settings: Settings, writer: Writer, letters: list[Letter], forgotten: Mapping[int, float]
) -> None:
    for topic in (settings.events, settings.posts):
        if own := [(one.key, _with_id(one), ()) for one in letters if one.topic == topic]:
            writer.write(topic, own)
    # Someone else's topic is never written to, so its records are mapped here.
    if foreign := [one for one in letters if not is_ours(one, settings)]:
        values, batch = [one.value for one in foreign], _decoded(settings, foreign)
        fields = identified(batch, foreign.__getitem__).accepted
        owners = zip(fields["row"].to_pylist(), fields["user"].to_pylist(), strict=True)
        kept = [not _erased(foreign[row], [user or ""], forgotten) for row, user in owners]
        chunk = Chunk(values, [], replace(batch, accepted=fields.filter(np.array(kept, bool))))
        writer.write(settings.events, ((*pair, ()) for pair in chunk.messages()))
        with closing(DeadLetterWriter(settings)) as again:
            tried = [one._replace(resent=one.resent + 1) for one in foreign]
            again.send([(tried[row], reason) for row, reason in batch.rejections])


def _with_id(letter: Letter) -> bytes:
    """The record, with an id if it is an event of ours without one. Platforms' posts have ids."""
    with suppress(ValueError):
        event = from_json(letter.value.removeprefix(b"\xef\xbb\xbf"))
        ours = isinstance(event, dict) and "user" in event and event.get("control") is None
        if ours and event.get("id") in (None, ""):
            return to_json(event | {"id": id_at(letter)})
    return letter.value
