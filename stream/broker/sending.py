"""Writing a file's records to the events topic."""

from collections.abc import Iterable
from contextlib import closing

from stream.broker.topics import Topics
from stream.broker.writer import Writer
from stream.events.files import Chunk
from stream.settings import Settings


def send_chunks(settings: Settings, chunks: Iterable[Chunk], *, create: bool = True) -> int:
    """Send the events and controls in their order, keyed by user. Returns how many there were."""
    with closing(Topics(settings)) as topics:
        if create:
            topics.create_missing([settings.events])
        topics.describe(settings.events)
    sent = 0
    with closing(Writer(settings)) as writer:
        for chunk in chunks:
            writer.write(settings.events, ((key, value, []) for key, value in chunk.messages()))
            sent += len(chunk.batch.accepted)
    return sent
