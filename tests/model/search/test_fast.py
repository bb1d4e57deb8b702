import numpy as np
import pytest

from stream.model import search as searching
from stream.model.search import build_index, fastest, neighbours, recall_of, search
from stream.model.search.batches import batch_index
from stream.model.search.fast import FastIndex
from tests.model.search.test_search import assert_exact, everyone, group_of, skewed, unit_rows


@pytest.fixture(autouse=True)
def fast_among_few(monkeypatch):
    monkeypatch.setattr(searching, "FAST_USERS", dict.fromkeys(searching.FAST_USERS, 0))


def lists(matrix, index, rows):
    queries = group_of(matrix).block(rows)
    return neighbours(search(queries.vectors, index, None, threads=2), queries.users)


def indexes(matrix, listable=None):
    listable = everyone(matrix) if listable is None else listable
    exact = build_index(group_of(matrix), listable, top=50, threads=2)
    return exact, fastest(exact, top=20, threads=2)


def recall(matrix, *both):
    exact, fast = (lists(matrix, index, slice(0, 2000)).users[:, :20] for index in both)
    return (exact[:, :, None] == fast[:, None, :]).any(axis=2)[exact >= 0].mean()


def test_scores_are_exact_only_listable_users_appear_and_any_block_finds_the_same():
    matrix, listable = skewed(24_000, seed=1, entries=80), np.arange(24_000) % 2 == 0
    _, index = indexes(matrix, listable)
    assert isinstance(index, FastIndex)
    found = lists(matrix, index, slice(0, 300))
    products = np.floor((matrix[:300] @ matrix.T).toarray() * 1e6 + 0.5) / 1e6 * listable
    np.fill_diagonal(products, 0)
    rows, ranks = np.nonzero(found.users >= 0)
    assert (found.scores[rows, ranks] == products[rows, found.users[rows, ranks]]).all()
    assert ((found.scores > 0) == (found.users >= 0)).all()
    assert (np.diff(found.scores) <= 0).all()
    assert (lists(matrix, index, slice(100, 200)).users == found.users[100:200]).all()


def test_effort_rises_until_the_sample_is_found_and_the_sample_speaks_for_all(monkeypatch):
    matrix = skewed(20_000, seed=1, entries=80)
    monkeypatch.setattr(searching.fast, "POSTINGS_PER_PLACE", 10)
    monkeypatch.setattr(searching.fast, "CANDIDATES_PER_PLACE", 2)
    exact, fast = indexes(matrix)
    assert fast.effort > 1
    assert recall(matrix, exact, fast._replace(effort=1)) < 0.95 <= recall_of(fast) < 1
    assert recall(matrix, exact, fast) == pytest.approx(recall_of(fast), abs=0.01)


def test_index_for_batches_gives_way_to_the_fast_search():
    matrix = skewed(12_000, seed=1)
    exact = batch_index(group_of(matrix), np.arange(12_000), depth=51, fold=False, threads=2)
    fast = fastest(exact, top=20, threads=2)
    assert isinstance(fast, FastIndex)
    assert recall(matrix, exact, fast) > 0.94


def test_search_is_exact_where_no_effort_is_enough():
    """Neighbours are alike in the mix of a few common features, and not the heaviest in any."""
    rng = np.random.default_rng(1)
    users, features = np.arange(40_000).repeat(8), np.tile(np.arange(8), 40_000)
    matrix = unit_rows(users, features, rng.uniform(1, 5, len(users)))
    exact, chosen = indexes(matrix)
    assert chosen is exact
    assert recall_of(chosen) == 1
    assert_exact(matrix, everyone(matrix), lists(matrix, chosen, slice(0, 50)))
