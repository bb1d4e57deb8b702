"""Following an output topic, as a consumer of it would."""

from collections.abc import Iterator
from contextlib import closing

from stream.broker.reader import Reader
from stream.broker.topics import Topics

Update = tuple[bytes, bytes | None]  # the user, and the message or the end of the list


def follow(
    topics: Topics, topic: str, user: bytes | None, *, current: bool, forever: bool
) -> Iterator[list[Update]]:
    """Batches of messages, everyone's or one user's.

    With `current`, the first batch has the latest message of each user who has one.
    """
    ends = {} if current else {place: end.offset for place, end in topics.ends(topic).items()}
    with closing(Reader(topics, topic, ends)) as reader:
        if current:
            records = reader.to_end("read_uncommitted")
            latest = {r.key: r.value for r in records if r.key and user in (None, r.key)}
            yield [(key, value) for key, value in sorted(latest.items()) if value]
        while forever:
            yield [(r.key, r.value) for r in reader.poll(1) if r.key and user in (None, r.key)]
