"""Top-k selection, with score and place packed in one number so that ties cost no more."""

import numpy as np

from stream.model.arrays import Floats, Ints
from stream.model.kernels import kernel

MILLION = 1_000_000
LOW_HALF = 2**32 - 1


@kernel
def millionths(score: float) -> int:
    """A score rounded to six decimals, as a whole number."""
    return int(score * MILLION + 0.5)


@kernel
def key_of(rounded: int, number: int) -> int:
    """A score in millionths, then the number turned round: higher is better, and zero is empty."""
    return rounded << 32 | LOW_HALF - number


@kernel
def offer(best: Ints, key: int) -> bool:
    """Keep the highest keys, ascending, and say whether this is one of them.

    With no branch in its loop, this is faster than a heap.
    """
    if key <= best[0]:
        return False
    for at in range(len(best) - 1):
        best[at] = min(max(best[at], key), best[at + 1])
    best[-1] = max(best[-1], key)
    return True


@kernel
def least_score(best: Ints) -> float:
    """A little less than the lowest score that could be kept among these keys."""
    return (max(int(best[0] >> 32), 1) - 0.501) / MILLION


@kernel
def move_best_first(keys: Ints, wanted: int) -> int:
    """Move the `wanted` highest of distinct keys to the front, in any order. Returns how many."""
    low, high = 0, len(keys)
    while low < wanted < high:
        # The fewer are wanted, the higher a pivot should be.
        samples = min((high - low) // (2 * (wanted - low)) + 1, 8)
        chosen = low + (high - low) // (samples + 1)
        for sample in range(2, samples + 1):
            at = low + (high - low) * sample // (samples + 1)
            chosen = at if keys[at] > keys[chosen] else chosen
        pivot, keys[chosen] = keys[chosen], keys[high - 1]
        part, above = keys[low : high - 1], np.uint64(0)
        for at in range(len(part)):
            key = part[at]
            part[at], part[above] = part[above], key
            above += np.uint64(key > pivot)
        middle = low + int(np.int64(above))
        keys[high - 1], keys[middle] = keys[middle], pivot
        low, high = (middle + 1, high) if middle < wanted else (low, middle)
    return min(wanted, len(keys))


def without(keys: Ints, numbers: Ints) -> Ints:
    """Rows of keys, each less the key of its own number or else its lowest."""
    others = np.empty((len(keys), keys.shape[1] - 1), np.int64)
    _drop(keys, numbers, others)
    return others


@kernel
def _drop(keys: Ints, numbers: Ints, others: Ints) -> None:
    for row in range(len(keys)):
        passed = False
        for at in range(others.shape[1], 0, -1):
            passed |= keys[row, at] & LOW_HALF == LOW_HALF - numbers[row]
            others[row, at - 1] = keys[row, at - passed]


def ranked(keys: Ints) -> tuple[Ints, Floats]:
    """Rows that `offer` has filled, best first: numbers padded with -1, and scores with 0."""
    keys = keys[:, ::-1]
    return np.where(keys > 0, LOW_HALF - (keys & LOW_HALF), -1), (keys >> 32) / MILLION
