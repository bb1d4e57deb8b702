"""Each shard's stored offsets (marks), counters and newest event times; and `feed`'s cursor."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from stream.offsets import Mark, Partition, offset_in
from stream.store.connection import Store
from stream.timeline.witnesses import WITNESSES, Witness

# The key of a shard's state, and its key in a store that has not been upgraded.
STATE, FORMAT_1_STATE = "state-2", "state"
# Every record read has exactly one of these.
OUTCOMES = ("counted", "duplicate", "expired", "forgotten", "skipped", "control", "dead_lettered")
_WITNESS = struct.Struct("<dI")


def mark_field(partition: Partition) -> str:
    return f"mark:{partition}"


def mark_text(mark: Mark | None) -> str:
    return f"{mark.topic_id} {mark.offset}" if mark else ""


@dataclass(frozen=True)
class ShardState:
    """One shard's state hash. docs/design.md lists the fields."""

    marks: dict[Partition, Mark]
    newest: list[Witness]
    numbers: dict[str, int]

    @classmethod
    def parse(cls, fields: Mapping[bytes, bytes]) -> Self:
        witnesses = _WITNESS.iter_unpack(fields.get(b"witnesses", b""))
        state = cls({}, list(map(Witness._make, witnesses)), {})
        for name, value in ((name.decode(), value) for name, value in fields.items()):
            if name.startswith("mark:"):
                (_, topic, number), (topic_id, offset) = name.split(":"), value.decode().split(" ")
                state.marks[Partition(topic, int(number))] = Mark(topic_id, int(offset))
            elif name not in ("witnesses", "newest"):  # the latter in format 1
                state.numbers[name] = int(value)
        return state

    def __getitem__(self, name: str) -> int:
        return self.numbers.get(name, 0)

    def offset(self, partition: Partition, topic_id: str) -> int:
        return offset_in(topic_id, self.marks.get(partition))


@dataclass(frozen=True)
class State:
    shards: list[ShardState]

    def total(self, name: str) -> int:
        return sum(shard[name] for shard in self.shards)

    @property
    def newest(self) -> list[Witness]:
        return sorted(one for shard in self.shards for one in shard.newest)[-WITNESSES:]

    def gap(self, *, rebuilt: bool) -> int:
        """The Unix time before which events that were once counted may be lost for good, or 0.

        A topic that was already trimmed at the first start is a gap only if Redis was `rebuilt`.
        """
        return max(self.shards[0]["gap"], self.shards[0]["trimmed"] * rebuilt)

    @property
    def expired_before(self) -> int:
        """The interval before which counts have been dropped or refused, or 0 if none have."""
        lost = [shard["oldest"] for shard in self.shards if shard["dropped"] or shard["expired"]]
        return max(lost, default=0)

    def offsets(self, partition: Partition, topic_id: str) -> list[int]:
        return [shard.offset(partition, topic_id) for shard in self.shards]

    def lag(self, ends: Mapping[Partition, Mark]) -> dict[Partition, int]:
        """For each partition, how far the slowest shard is from its end."""
        return {
            partition: max(0, end.offset - min(self.offsets(partition, end.topic_id)))
            for partition, end in ends.items()
        }

    def reaches(self, ends: Mapping[Partition, Mark]) -> bool:
        return not any(self.lag(ends).values())


def read_state(store: Store) -> State:
    state = _read_state(store, STATE)
    if not any(shard.marks for shard in state.shards):
        # `status` only looks, so it may find a store that no role has upgraded yet.
        with store.redis() as client:
            waiting = client.type(store.key(0, FORMAT_1_STATE)) == b"hash"
        if waiting:
            return _read_state(store, FORMAT_1_STATE)
    return state


def read_newest(store: Store) -> list[Witness]:
    """`State.newest` alone, for a reader who asks many times a second."""
    with store.redis() as client:
        pipeline = client.pipeline(transaction=False)
        for shard in store.shards:
            pipeline.hget(store.key(shard, STATE), "witnesses")
        packed = b"".join(filter(None, pipeline.execute()))
    return list(map(Witness._make, sorted(_WITNESS.iter_unpack(packed))[-WITNESSES:]))


def _read_state(store: Store, key: str) -> State:
    with store.redis() as client:
        pipeline = client.pipeline(transaction=False)
        for shard in store.shards:
            pipeline.hgetall(store.key(shard, key))
        return State([ShardState.parse(fields) for fields in pipeline.execute()])


def read_cursor(store: Store) -> int:
    """0 before the first record."""
    with store.redis() as client:
        return int(client.get(_key(store)) or 0)


def save_cursor(store: Store, cursor: int) -> None:
    with store.redis() as client:
        client.set(_key(store), cursor)


def _key(store: Store) -> str:
    return store.key("feed", "bluesky")
