"""The search against a plain product, on inputs large enough for every shortcut to be taken."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from stream.model.search import batches, build_index, choice, nearest, neighbours, search
from stream.model.search.batches import BatchIndex, batch_index
from stream.model.search.estimates import (
    ONE,
    TILE,
    complete,
    leave_out,
    query_scratch,
    scatter,
    survey,
)
from stream.model.search.folding import folded
from stream.model.search.index import HEADS, PruningIndex, pruning_index
from stream.model.search.planning import cheapest_head, first_head
from stream.model.search.scoring import explain, hold, overlap, overlap_scratch
from stream.model.vectors import Group, Vectors


@pytest.fixture(params=["pruning", "batches", "product"], scope="module")
def each_search(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param != "product":
            patch.setattr(choice, "PRODUCT_USERS", 0)
            patch.setattr(choice, "_suits_batches", lambda *_: request.param == "batches")
            patch.setattr(choice, "_crowded", lambda *_: False)
        yield


def unit_rows(users, features, weights):
    matrix = csr_array((np.asarray(weights, float), (users, features)))
    norms = np.sqrt((matrix * matrix).sum(axis=1))
    matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
    return matrix


def vectors_of(matrix, per_concept=1):
    bounds = matrix.indptr.astype(np.int64)
    concepts = np.arange(matrix.shape[1], dtype=np.int32) // per_concept
    features = matrix.indices.astype(np.uint32)
    return Vectors(bounds, features, matrix.data, concepts, int(np.diff(bounds).max()))


def group_of(matrix, users=None, per_concept=1):
    users = np.arange(matrix.shape[0]) if users is None else users
    return Group(vectors_of(matrix[users], per_concept), users)


def skewed(size, seed, skew=1.2, entries=30, spread=1.0):
    """Common features are light, as with idf. With no `spread` there are many ties."""
    rng = np.random.default_rng(seed)
    users = np.repeat(np.arange(size), rng.integers(1, entries + 1, size))
    features = rng.zipf(skew, len(users)) % (2 * size)
    return unit_rows(users, features, np.log(features + 2) * rng.lognormal(0, spread, len(users)))


def news(size, seed, entries=6):
    """Each story has three features: the whole window, its own time, and a time that few chose."""
    rng = np.random.default_rng(seed)
    users = np.repeat(np.arange(size), rng.integers(1, entries + 1, size))
    stories = rng.zipf(1.1, len(users)) % 3000
    times = 3 * stories + 1 + (rng.random(len(users)) < 0.05)
    weights = np.log(stories + 9)
    features = np.append(3 * stories, times)
    return unit_rows(np.tile(users, 2), features, np.append(weights, 0.7 * weights))


def everyone(matrix):
    return np.ones(matrix.shape[0], bool)


def assert_exact(matrix, listable, found, sample=150):
    checked = slice(None, None, max(len(found.users) // sample, 1))
    rows = np.arange(len(found.users))[checked]
    products = np.floor((matrix[rows] @ matrix.T).toarray() * 1e6 + 0.5) / 1e6 * listable
    for row, scores, users, published in zip(
        rows, products, found.users[checked], found.scores[checked], strict=True
    ):
        scores[row] = 0
        best = np.argsort(-scores, kind="stable")[: min(len(users), np.count_nonzero(scores))]
        padding = len(users) - len(best)
        assert users.tolist() == best.tolist() + [-1] * padding
        assert published.tolist() == scores[best].tolist() + [0] * padding


@pytest.mark.usefixtures("each_search")
@settings(max_examples=50)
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
    assert_exact(matrix, listable, found)


def first_lists(matrix, index, users, per_concept=1):
    queries = group_of(matrix, per_concept=per_concept).block(slice(0, users))
    return neighbours(search(queries.vectors, index, None, threads=2), queries.users)


def test_search_is_exact_where_most_postings_are_skipped():
    matrix = skewed(50_000, seed=1, entries=80)
    index = pruning_index(group_of(matrix), np.arange(50_000), depth=11, threads=2)
    found = first_lists(matrix, index, 300)
    assert_exact(matrix, everyone(matrix), found, sample=300)

    vectors = vectors_of(matrix)
    query, skipped, postings = query_scratch(vectors), 0, 0
    for user, scores in enumerate(found.scores):
        survey(vectors, index, query, user)
        head = cheapest_head(index, query, 0, first_head(index, query), scores[-1])
        skipped, postings = skipped + query.work[: head + 1].sum(), postings + query.work.sum()
    assert skipped > postings / 2


def test_pruning_is_exact_over_several_tiles():
    matrix = skewed(2 * TILE + 50_000, seed=4, entries=12)
    index = pruning_index(group_of(matrix), np.arange(matrix.shape[0]), depth=21, threads=2)
    assert_exact(matrix, everyone(matrix), first_lists(matrix, index, 60))


@pytest.mark.parametrize("fold", [False, True], ids=["as they are", "folded"])
def test_batches_are_exact_where_slots_take_more_than_half_a_posting(fold):
    matrix = news(2**17 + 999, seed=4, entries=12)
    index = batch_index(group_of(matrix, None, 3), np.arange(matrix.shape[0]), 21, fold, threads=2)
    assert_exact(matrix, everyone(matrix), first_lists(matrix, index, 70, per_concept=3))


def test_batches_search_again_where_the_first_slots_are_no_fair_sample():
    """Ten of them are far closer to the first user than anyone else is."""
    size = 9000
    users, features = np.arange(size).repeat(2), np.arange(2 * size) * (np.arange(2 * size) % 2)
    weights = np.random.default_rng(1).uniform(0.1, 1, (size, 2)) + np.array([0, 1])
    matrix = unit_rows(users, features, weights.ravel())
    first = batch_index(group_of(matrix), np.arange(size), 21, fold=False, threads=1).rows[:10]
    weights[first, 0] = 50 + np.arange(10)
    matrix = unit_rows(users, features, weights.ravel())
    index = batch_index(group_of(matrix), np.arange(size), 21, fold=False, threads=1)
    assert_exact(matrix, everyone(matrix), first_lists(matrix, index, 3))


def test_batches_find_a_neighbour_whose_score_is_below_their_precision():
    matrix = unit_rows([0, 0, 1, 1], [0, 1, 0, 2], [0.002, 1, 0.002, 1])
    index = batch_index(group_of(matrix), np.arange(2), depth=2, fold=False, threads=1)
    assert first_lists(matrix, index, 2).scores.tolist() == [[4e-6], [4e-6]]
    assert 4e-6 * batches.ONE < 1


def test_batches_are_exact_where_rounding_takes_a_sum_past_its_16_bits():
    features = np.tile(np.arange(2**16), 3)
    matrix = unit_rows(np.arange(3).repeat(2**16), features, 1 + np.arange(3 * 2**16) % 7)
    index = batch_index(group_of(matrix), np.arange(3), depth=2, fold=False, threads=1)
    assert_exact(matrix, everyone(matrix), first_lists(matrix, index, 3))


def stories(size, crowd):
    """Four stories each. The `crowd` instead have one in common and one with a partner, and tie."""
    rng = np.random.default_rng(1)
    users = np.append(np.arange(crowd).repeat(2), np.arange(crowd, size).repeat(4))
    tied = np.stack([np.zeros(crowd, int), 500 + np.arange(crowd) // 2], axis=1)
    read = np.append(tied, rng.integers(1, 60, 4 * (size - crowd)))
    features = np.append(2 * read, 2 * read + 1)
    return unit_rows(np.tile(users, 2), features, np.ones(len(features)))


@pytest.mark.parametrize(
    ("build", "per_concept", "kind", "fold"),
    [
        pytest.param(lambda: stories(30_000, 0), 2, BatchIndex, True, id="news"),
        pytest.param(lambda: stories(30_000, 0), 1, BatchIndex, False, id="news, unfolded"),
        pytest.param(lambda: skewed(15_000, 1, 1.1, 200), 1, PruningIndex, None, id="long"),
        pytest.param(lambda: stories(30_000, 12_000), 2, PruningIndex, None, id="a tied crowd"),
    ],
)
def test_the_search_is_chosen_by_the_vectors(build, per_concept, kind, fold):
    matrix = build()
    index = build_index(group_of(matrix, None, per_concept), everyone(matrix), top=20, threads=2)
    assert isinstance(index, kind)
    assert getattr(index, "folded", None) == fold
    assert_exact(matrix, everyone(matrix), first_lists(matrix, index, 60, per_concept))


@pytest.mark.usefixtures("each_search")
@pytest.mark.parametrize("entries", [1, 3, 40])
def test_folded_search_is_exact_among_crowds_of_equal_users(entries):
    matrix = news(9000, seed=5, entries=entries)
    assert_exact(matrix, everyone(matrix), nearest(vectors_of(matrix, 3), everyone(matrix), 20, 2))


@pytest.mark.usefixtures("each_search")
def test_users_with_the_same_weights_on_each_others_features_get_their_own_lists():
    matrix = unit_rows([0, 0, 1, 1, 2], [966, 5245, 966, 5245, 966], [1, 2, 2, 1, 1])
    assert_exact(matrix, everyone(matrix), nearest(vectors_of(matrix), everyone(matrix), 2, 1))


def test_folded_scores_are_never_below_the_true_ones():
    matrix = news(300, seed=6)
    bounds, features, weights, *_ = folded(vectors_of(matrix, 3))
    terms = csr_array((weights, features, bounds))
    assert 2 * terms.nnz <= matrix.nnz
    assert (terms @ terms.T - matrix @ matrix.T).min() > -1e-12


@pytest.mark.usefixtures("each_search")
@pytest.mark.parametrize("spread", [0, 1], ids=["many ties", "few ties"])
def test_parts_searched_in_any_order_give_the_lists_of_one_index(spread):
    matrix = skewed(6000, seed=7, entries=5, spread=spread)
    vectors, users, keys = vectors_of(matrix), np.arange(6000), None
    for part in (2, 0, 3, 1):
        index = build_index(
            group_of(matrix, users[part::4].copy()), np.ones(1500, bool), 20, threads=1
        )
        keys = search(vectors, index, keys, threads=2)
    found, whole = neighbours(keys, users), nearest(vectors, everyone(matrix), 20, threads=2)
    assert (found.users == whole.users).all()
    assert (found.scores == whole.scores).all()


@pytest.mark.parametrize("head", [0, 4, HEADS - 1])
def test_estimates_are_above_scores_by_no_more_than_the_margin(head):
    matrix = skewed(3000, seed=2, entries=200, spread=3)
    vectors = vectors_of(matrix)
    index = pruning_index(group_of(matrix), np.arange(3000), depth=5, threads=1)
    query, slots = query_scratch(vectors), np.arange(len(index.rows))
    for user in range(30):
        margin, sums = survey(vectors, index, query, user), np.zeros(len(slots), np.int32)
        scatter(index, query, head, HEADS, 0, sums)
        leave_out(query, head)
        estimates = sums.astype(np.int64)
        complete(index, query, slots, estimates)
        excess = estimates - ONE * (matrix @ matrix[[user]].T).toarray()[index.rows, 0]
        assert 0 <= excess.min() <= excess.max() <= margin < ONE / 1000


@pytest.mark.usefixtures("each_search")
def test_lists_of_a_thousand():
    matrix = skewed(2500, seed=3)
    assert_exact(matrix, everyone(matrix), nearest(vectors_of(matrix), everyone(matrix), 1000, 2))


def test_scratch_has_room_for_a_neighbour_longer_than_any_query():
    matrix = unit_rows([0, 0, 1, 1, 1], [0, 1, 0, 1, 2], np.ones(5))
    queries, group = (group_of(matrix, np.array([user])) for user in (0, 1))
    scratch = overlap_scratch(queries.vectors, group)
    hold(queries.vectors, scratch, 0)
    # Uncompiled, so that a write past the end raises.
    assert overlap.py_func(queries.vectors, group.vectors, scratch, 0, 0) == 2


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


def test_batches_give_a_user_with_a_million_features_an_exact_list():
    matrix = one_user_with_everything()
    index = batch_index(group_of(matrix), MEMBERS, depth=21, fold=False, threads=1)
    assert_exact(matrix, everyone(matrix), first_lists(matrix, index, 40))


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
    because = np.full((CROWD, 20, 3), -1, np.int32)
    explain(vectors, found.users, group_of(matrix), np.zeros(matrix.shape[1], bool), because, 1)
    assert ((because[:, :, 0] >= 0) == (found.users >= 0)).all()
    assert_exact(matrix, everyone(matrix), found, sample=40)
