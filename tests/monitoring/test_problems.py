"""From what Kafka and Redis hold to what is reported."""

import time

import pytest

from stream.monitoring.problems import diagnose
from stream.monitoring.status import Inputs, Stored, status_of
from stream.offsets import Mark, Partition
from stream.settings import Settings
from stream.store.state import ShardState, State
from stream.timeline.clock import Clock
from stream.timeline.progress import Progress

PARTITIONS = [Partition("events", number) for number in range(2)]


def status(*, silent=(0, 0), unread=(0, 0), leader="host", kafka=True, **ago):
    """`silent` and `unread` are by partition, and the progress's times are in seconds `ago`."""
    now = time.time()
    times = {name: now - seconds for name, seconds in ({"current_at": 0} | ago).items()}
    held_back = "ingest to read the backlog" if "due_since" in ago else None
    progress = Progress(clock=Clock(90_000), closed=1, held_back=held_back, **times)
    beats = {str(p): now - s for p, s in zip(PARTITIONS, silent, strict=True) if s is not None}
    ends = {p: Mark("id", offset) for p, offset in zip(PARTITIONS, unread, strict=True)}
    stored = Stored(State([ShardState({}, [], {})]), progress, leader, beats, None)
    return status_of(Settings(), stored, Inputs({}, ends) if kafka else None)


@pytest.mark.parametrize(
    ("situation", "kinds"),
    [
        ({}, []),
        ({"unread": (10**6, 0), "silent": (25, 25)}, []),
        ({"silent": (35, 35)}, ["ingest_stopped"]),
        ({"silent": (None, None), "leader": None}, ["no_leader", "ingest_stopped"]),
        ({"silent": (0, None)}, []),
        ({"silent": (0, None), "unread": (0, 1)}, ["ingest_stopped"]),
        ({"silent": (99, 99), "leader": None, "kafka": False}, []),
        ({"due_since": 1}, []),
        ({"due_since": 15}, ["held_back"]),
        ({"current_at": 3500, "next_refresh_at": -100}, []),
        ({"current_at": 3500, "next_refresh_at": 700}, ["lists_stale"]),
        ({"next_refresh_at": 10**6}, []),
    ],
)
def test_problems_are_those_of_the_situation(situation, kinds):
    assert [problem.kind for problem in diagnose(status(**situation)).problems] == kinds


def test_partition_that_no_copy_reads_is_named_and_the_close_waits_for_it():
    found = status(silent=(0, 45), unread=(7, 1770))
    (problem,) = diagnose(found).problems
    assert "ingest has read events:1 for 45 s, and 1,770 offsets wait" in problem.message
    assert found.next_close.blocked
    assert found.next_close.waiting_for == "ingest, which is not reading"


def test_close_waits_for_kafka_in_an_outage_and_not_for_a_leader():
    assert status(leader=None, kafka=False).next_close.waiting_for == "Kafka to answer"
