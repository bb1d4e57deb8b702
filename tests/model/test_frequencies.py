import numpy as np

from stream.model import signals
from stream.model.arrays import sorting_order
from stream.model.frequencies import Frequencies
from stream.model.signals import Counts, signal_shards


def test_frequencies_of_shards_add_up_in_any_grouping(monkeypatch):
    rng = np.random.default_rng(1)
    users = np.arange(2000) % 100
    rows = Counts(users, rng.integers(0, 20, 2000), rng.integers(0, 5, 2000), users + 1)
    monkeypatch.setattr(signals, "SHARD_ROWS", 300)
    shards = signal_shards(rows, start=0, length=5, threads=1)
    parts = [Frequencies.count(shard, shard.counts) for shard in shards]
    total = Frequencies.add([Frequencies.add(parts[3:]), Frequencies.add(parts[:3])])

    has = np.zeros((100, 20, 5), bool)
    has[rows.user, rows.concept, rows.interval] = True
    assert total.users == 100
    for shard in shards:
        entries = shard.counts.tocoo()
        expected = has.sum(axis=0)[shard.concepts[entries.row], entries.col]
        assert total.holders[total.locate(shard, shard.counts)].tolist() == expected.tolist()


def test_sorting_order_takes_values_too_large_to_pack():
    assert sorting_order(np.array([2**62, 5, 2**61, 5])).tolist() == [1, 3, 2, 0]
