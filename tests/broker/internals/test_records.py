import random

from kafka.partitioner import murmur2

from stream.broker.internals.records import partitions_of


def test_keys_of_any_length_go_where_kafka_python_sends_them():
    rng = random.Random(1)
    keys = [rng.randbytes(size) for size in [*range(70), 4096]]
    keys += [key + b"\0" * padding for key in keys[:9] for padding in range(1, 6)]
    for partitions in (1, 6, 2**31 - 1):
        expected = [(murmur2(key) & 0x7FFFFFFF) % partitions for key in keys]
        assert partitions_of(keys, partitions) == expected
        assert [partitions_of([key], partitions)[0] for key in keys] == expected
