"""End offsets from leaders that are already known, which kafka-python would look up again."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from kafka import TopicPartition, errors
from kafka.protocol.consumer import IsolationLevel, OffsetSpec

from stream.offsets import Partition


def ends_at_leaders(admin: Any, leaders: Mapping[Partition, int], isolation: str) -> Any:
    """What `admin.list_partition_offsets` gives for the ends, in one request to each leader.

    None if a partition has no leader or a new one, which the old one says in place of an offset.
    """
    level = IsolationLevel.build_from(isolation).value
    by_leader = defaultdict[int, dict[TopicPartition, int]](dict)
    for partition, leader in leaders.items():
        by_leader[leader][TopicPartition(*partition)] = OffsetSpec.LATEST

    async def ask() -> Any:
        found: dict[TopicPartition, Any] = {}
        for leader, own in by_leader.items():
            request = admin._list_partition_offsets_request(own, level)
            response = await admin._manager.send(request, node_id=leader)
            found |= admin._list_partition_offsets_process_response(response)
        return {Partition(*partition): entry for partition, entry in found.items()}

    try:
        return admin._manager.run(ask)
    except errors.KafkaConnectionError, errors.RequestTimedOutError:
        raise
    except errors.KafkaError:
        return None
