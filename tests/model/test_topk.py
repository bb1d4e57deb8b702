import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream.model.topk import key_of, move_best_first, ranked, without


@given(st.lists(st.integers(0, 2**62), unique=True, max_size=300), st.integers(1, 40))
def test_best_keys_are_moved_to_the_front_and_none_is_lost(values, wanted):
    keys = np.array(values, np.int64)
    moved = move_best_first(keys, wanted)
    assert sorted(keys[:moved]) == sorted(values)[-wanted:]
    assert sorted(keys) == sorted(values)


def test_row_loses_its_own_key_or_else_its_lowest():
    keys = np.tile([key_of(1, 7), key_of(2, 8), key_of(3, 9)], (4, 1))
    numbers, _ = ranked(without(keys, np.array([9, 8, 7, 0])))
    assert numbers.tolist() == [[8, 7], [9, 7], [9, 8], [9, 8]]
