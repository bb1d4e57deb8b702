"""The search against a plain product, on inputs large enough for every shortcut to be taken."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from stream.model.search import nearest, search
from stream.model.search.estimates import ONE, complete, query_scratch, scatter, survey
from stream.model.search.exact import cheapest_head, first_head
from stream.model.search.index import HEADS, build_index
from stream.model.search.scoring import explain
from stream.model.vectors import Vectors


def unit_rows(users, features, weights):
    matrix = csr_array((np.asarray(weights, float), (users, features)))
    norms = np.sqrt((matrix * matrix).sum(axis=1))
    matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
    return matrix


def vectors_of(matrix):
    bounds, concepts = matrix.indptr.astype(np.int64), np.arange(matrix.shape[1], dtype=np.int32)
    features = matrix.indices.astype(np.uint32)
    return Vectors(bounds, features, matrix.data, concepts, int(np.diff(bounds).max()))


def skewed(size, seed, skew=1.2, entries=30, spread=1.0):
    """Common features are light, as with idf. With no `spread` there are many ties."""
    rng = np.random.default_rng(seed)
    users = np.repeat(np.arange(size), rng.integers(1, entries + 1, size))
    features = rng.zipf(skew, len(users)) % (2 * size)
    return unit_rows(users, features, np.log(features + 2) * rng.lognormal(0, spread, len(users)))


def everyone(matrix):
    return np.ones(matrix.shape[0], bool)


def assert_exact(matrix, listable, found, sample=150):
    checked = slice(None, None, max(len(found.rows) // sample, 1))
    rows = found.rows[checked]
    products = np.floor((matrix[rows] @ matrix.T).toarray() * 1e6 + 0.5) / 1e6 * listable
    for row, scores, users, published in zip(
        rows, products, found.users[checked], found.scores[checked], strict=True
    ):
        scores[row] = 0
        best = np.argsort(-scores, kind="stable")[: min(len(users), np.count_nonzero(scores))]
        padding = len(users) - len(best)
        assert users.tolist() == best.tolist() + [-1] * padding
        assert published.tolist() == scores[best].tolist() + [0] * padding


@settings(max_examples=60)
@given(
    size=st.sampled_from([1, 2, 40, 1024, 1500, 6000]),
    skew=st.sampled_from([1.05, 1.2, 1.6, 3]),
    entries=st.sampled_from([2, 6, 60]),
    spread=st.sampled_from([0, 1e-6, 1, 5]),
    top=st.sampled_from([1, 3, 20, 50]),
    listed=st.sampled_from([1, 1, 0.5, 0]),
    seed=st.integers(0, 99),
)
def test_search_equals_the_plain_product(size, skew, entries, spread, top, listed, seed):
    matrix = skewed(size, seed, skew, entries, spread)
    listable = np.random.default_rng(seed).random(size) < listed
    found = nearest(vectors_of(matrix), listable, top, threads=2)
    assert sorted(found.rows) == list(range(size))
    assert_exact(matrix, listable, found)


def test_search_is_exact_where_most_postings_are_skipped():
    matrix = skewed(20_000, seed=1, entries=80)
    vectors = vectors_of(matrix)
    index = build_index(vectors, everyone(matrix), top=10, threads=2)
    found = search(vectors, index, np.arange(7000, 7300), threads=1)
    assert sorted(found.rows) == list(range(7000, 7300))
    assert_exact(matrix, everyone(matrix), found, sample=300)

    query, skipped, postings = query_scratch(vectors), 0, 0
    for user, scores in zip(found.rows, found.scores, strict=True):
        survey(vectors, index, query, user)
        head = cheapest_head(index, query, first_head(index, query), scores[-1])
        skipped, postings = skipped + query.work[: head + 1].sum(), postings + query.work.sum()
    assert skipped > postings / 2


@pytest.mark.parametrize("head", [0, 4, HEADS - 1])
def test_estimates_are_above_scores_by_no_more_than_the_margin(head):
    matrix = skewed(3000, seed=2, entries=200, spread=3)
    vectors = vectors_of(matrix)
    index = build_index(vectors, everyone(matrix), top=5, threads=1)
    query, slots = query_scratch(vectors), np.arange(len(index.users))
    for user in range(30):
        margin, sums = survey(vectors, index, query, user), np.zeros(len(slots), np.int32)
        scatter(vectors, index, query, user, head, HEADS, sums)
        estimates = sums.astype(np.int64)
        complete(index, query, slots, estimates)
        excess = estimates - ONE * (matrix @ matrix[[user]].T).toarray()[index.users, 0]
        assert 0 <= excess.min() <= excess.max() <= margin < ONE / 1000


def test_lists_of_a_thousand():
    matrix = skewed(2500, seed=3)
    assert_exact(matrix, everyone(matrix), nearest(vectors_of(matrix), everyone(matrix), 1000, 2))


CROWD = 30_000
MEMBERS = np.arange(CROWD)


def identical_users():
    features = np.tile(np.arange(30), CROWD)
    return unit_rows(MEMBERS.repeat(30), features, features + 1)


def one_common_feature(weights):
    """Everyone has it, and another that only one partner has."""
    features = np.append(np.zeros(CROWD, int), 1 + MEMBERS // 2)
    return unit_rows(np.tile(MEMBERS, 2), features, np.append(weights, np.ones(CROWD)))


def one_user_with_everything():
    features = np.append(np.arange(1_000_000), MEMBERS[1:] * 33)
    return unit_rows(np.append(np.zeros(1_000_000, int), MEMBERS[1:]), features, features + 1)


@pytest.mark.parametrize(
    "build",
    [
        pytest.param(identical_users, id="identical users"),
        pytest.param(lambda: one_common_feature(np.ones(CROWD)), id="everyone ties"),
        pytest.param(
            lambda: one_common_feature(np.where(MEMBERS % 2, 1, MEMBERS / CROWD / 2 + 0.5)),
            id="half tie",
        ),
        pytest.param(one_user_with_everything, id="a million features"),
    ],
)
def test_degenerate_input_gets_exact_lists(build):
    matrix = build()
    vectors = vectors_of(matrix)
    found = nearest(vectors, everyone(matrix), 20, threads=1)
    explain(vectors, found.rows, found.users, np.zeros(matrix.shape[1], bool), threads=1)
    assert_exact(matrix, everyone(matrix), found, sample=40)
