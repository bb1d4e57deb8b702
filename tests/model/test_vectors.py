import numpy as np

from stream.model import signals
from stream.model.arrays import sorting_order
from stream.model.signals import Counts, signal_chunks
from stream.model.vectors import Frequencies, features_of


def test_frequencies_of_shards_add_up_in_any_grouping(monkeypatch):
    rng = np.random.default_rng(1)
    users = np.arange(2000) % 100
    rows = Counts(users, rng.integers(0, 200, 2000), rng.integers(0, 5, 2000), users + 1)
    monkeypatch.setattr(signals, "CHUNK_ROWS", 300)
    chunks = signal_chunks(rows, start=0, length=5, threads=1)
    parts = [Frequencies.of([features_of(chunk, chunk.counts)], 5) for chunk in chunks]
    total = Frequencies.add([Frequencies.add(parts[3:]), Frequencies.add(parts[:3])])

    has = np.zeros((100, 200, 5), bool)
    has[rows.user, rows.concept, rows.interval] = True
    shared = total.shared().numbered(concepts=200, users=100)
    for chunk in chunks:
        entries = chunk.counts.tocoo()
        expected = has.sum(axis=0)[chunk.concepts[entries.row], entries.col]
        numbers = shared.locate(chunk, chunk.counts)
        assert ((numbers < 0) == (expected == 1)).all()
        assert shared.idf[numbers].tolist() == (1 + np.log(101 / (expected + 1))).tolist()


def test_features_past_32_bits_stay_apart():
    concepts = np.array([0, 0, 2**22, 2**22], np.int32)
    rows = Counts(np.array([0, 1, 0, 1]), concepts, np.full(4, 1023), np.ones(4, int))
    [chunk] = signal_chunks(rows, start=0, length=1024, threads=1)
    total = Frequencies.of([features_of(chunk, chunk.counts)], 1024)
    assert total.shared().numbered(2**22 + 1, 2).concepts.tolist() == [0, 2**22]


def test_sorting_order_takes_values_too_large_to_pack():
    assert sorting_order(np.array([2**62, 5, 2**61, 5])).tolist() == [1, 3, 2, 0]
