import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream.events.files.read import read_file
from stream.model.search import search
from stream.model.search.fast import order_postings
from stream.model.search.index import build_index
from stream.model.similarities import SIMILARITIES
from stream.model.topk import move_best_first
from stream.pipeline.compute import compute
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.replay import count
from stream.timeline.window import Window
from tests.feeds import DAY
from tests.model.search.test_exact import assert_exact, everyone, skewed, vectors_of
from tests.shared import EVENT_FILES, event_file


def ordered_index(matrix, listable, top=50):
    index = build_index(vectors_of(matrix), listable, top, threads=2)
    order_postings(index, threads=2)
    return index


def recall(exact, fast):
    return (exact[:, :, None] == fast[:, None, :]).any(axis=2)[exact >= 0].mean()


@given(st.lists(st.integers(0, 2**62), unique=True, max_size=300), st.integers(1, 40))
def test_best_keys_are_moved_to_the_front_and_none_is_lost(values, wanted):
    keys = np.array(values, np.int64)
    moved = move_best_first(keys, wanted)
    assert sorted(keys[:moved]) == sorted(values)[-wanted:]
    assert sorted(keys) == sorted(values)


@settings(max_examples=30)
@given(
    size=st.sampled_from([1, 2, 40, 1500]),
    skew=st.sampled_from([1.05, 1.6, 3]),
    entries=st.sampled_from([2, 60]),
    spread=st.sampled_from([0, 1, 5]),
    top=st.sampled_from([1, 50]),
    listed=st.sampled_from([1, 0.5, 0]),
)
def test_scores_are_exact_and_only_listable_users_appear(size, skew, entries, spread, top, listed):
    matrix = skewed(size, 1, skew, entries, spread)
    listable = np.random.default_rng(1).random(size) < listed
    index = ordered_index(matrix, listable, top)
    found = search(vectors_of(matrix), index, np.arange(size), 2, fast=True)
    products = np.floor((matrix @ matrix.T).toarray() * 1e6 + 0.5) / 1e6 * listable
    np.fill_diagonal(products, 0)
    rows, ranks = np.nonzero(found.users >= 0)
    assert (found.scores[rows, ranks] == products[found.rows[rows], found.users[rows, ranks]]).all()
    assert ((found.scores > 0) == (found.users >= 0)).all()
    assert (np.diff(found.scores) <= 0).all()
    assert ((found.users[:, 0] >= 0) == products[found.rows].any(axis=1)).all()


def test_most_neighbours_are_found_and_any_block_finds_the_same():
    matrix = skewed(20_000, seed=1, entries=80)
    vectors, index = vectors_of(matrix), ordered_index(matrix, everyone(matrix))
    exact, fast = (search(vectors, index, np.arange(3000), 2, fast=one) for one in (False, True))
    assert_exact(matrix, everyone(matrix), exact)
    order = np.argsort(fast.rows)
    assert recall(exact.users[np.argsort(exact.rows), :20], fast.users[order, :20]) >= 0.95
    block = search(vectors, index, np.arange(100, 200), 1, fast=True)
    assert (block.users == fast.users[order][block.rows]).all()


@pytest.mark.parametrize("name", EVENT_FILES)
def test_recall_on_real_feeds(name):
    counted = count(read_file(event_file(name)), DAY)
    window = Window(counted.default_end(64), 64, DAY)
    for similarity in SIMILARITIES:
        exact, fast = (
            compute(counted.counts, window, SimilarityConfig(similarity, search=one)).lists
            for one in ("exact", "fast")
        )
        measured = recall(exact.neighbours, fast.neighbours)
        assert measured >= 0.95
        assert fast.recall == pytest.approx(measured, abs=0.02)
