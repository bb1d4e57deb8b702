"""One numbering for the names in a column whose chunks have dictionaries of their own.

Arrow's own way is several times as slow on millions of names, as it waits for memory at each one.
Here a hash table takes a block of names at a time, and asks for their places in advance. A radix
sort then orders them, several times as fast as one that compares strings.
"""

import secrets
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stream.errors import StreamError
from stream.model.arrays import Ints
from stream.model.kernels import kernel, prefetch
from stream.model.threads import blocks
from stream.model.topk import LOW_HALF

WORD = 8
BLOCK_NAMES = 8192
FEW_NAMES = 24  # are sorted by insertion
MAX_TEXT_BYTES = 2**31 - 2  # what an Arrow array of strings holds


class Texts(NamedTuple):
    words: Ints  # `words[i]` is the eight bytes from byte `i`
    bounds: Ints


def number_names(column: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """The distinct names in code point order, and each row's place among them.

    Names that a dictionary holds and no row uses are included.
    """
    # Slices of one array have the same dictionary, which is then read once.
    dictionaries = {_address(chunk.dictionary): chunk.dictionary for chunk in column.chunks}
    names, numbers = number_arrays(list(dictionaries.values()))
    places = dict(zip(dictionaries, numbers, strict=True))
    rows, end = np.empty(len(column), np.int32), 0
    for chunk in column.chunks:
        start, end = end, end + len(chunk)
        rows[start:end] = places[_address(chunk.dictionary)].take(chunk.indices.to_numpy())
    return names, rows


def number_arrays(arrays: list[pa.Array]) -> tuple[pa.Array, list[Ints]]:
    """The distinct names in code point order, and the place among them of each array's names."""
    # There is room for every name, but only the pages written to take memory.
    text = np.empty(sum(array.nbytes for array in arrays) + WORD + 1, np.uint8)
    kept = Texts(as_words(text), np.zeros(sum(map(len, arrays)) + 1, np.int64))
    numbers: list[Ints] = [np.empty(len(array), np.int32) for array in arrays]
    # A secret seed keeps anyone from sending names that all collide.
    table, count, seed = np.zeros(1, np.int64), 0, np.uint64(secrets.randbits(64))
    for array, found in zip(arrays, numbers, strict=True):
        for block in blocks(len(array), BLOCK_NAMES):
            if len(table) < (needed := 2 * (count + len(found[block]))):
                table, old = np.zeros(2 ** needed.bit_length(), np.int64), table
                _move(old, table)
            count = _enter(as_texts(array[block]), seed, table, kept, count, found[block])
    if kept.bounds[count] > MAX_TEXT_BYTES:
        raise StreamError(
            f"The window's {count:,} different names take more than the limit of 2 GiB. "
            "Shorten the window with --intervals, or send shorter names."
        )
    buffers = [None, pa.py_buffer(kept.bounds[: count + 1].astype(np.int32)), pa.py_buffer(text)]
    names = pa.Array.from_buffers(pa.string(), count, buffers)

    keyed, waiting = np.empty((2, 2, count), np.uint64), np.empty((count // 2 + 1, 3), np.int64)
    _sort(kept, keyed[0], keyed[1], waiting, np.empty(256, np.int64))
    order, places = keyed[0, 1].view(np.int64), np.empty(count, np.int32)
    places[order] = np.arange(count, dtype=np.int32)
    for found in numbers:
        found[:] = places.take(found)
    return names.take(order), numbers


def _address(names: pa.Array) -> tuple[int, ...]:
    return names.offset, len(names), *(part.address for part in names.buffers() if part)


def as_words(text: Ints) -> Ints:
    return np.ndarray(len(text) - WORD + 1, np.uint64, text, strides=(1,))


def as_texts(names: pa.Array) -> Texts:
    """Of an array of strings or bytes, with offsets of either width."""
    _, offsets, text = names.buffers()
    width = 8 if names.type in (pa.large_string(), pa.large_binary()) else 4
    bounds = np.frombuffer(offsets, f"i{width}", len(names) + 1, width * names.offset)
    bounds = bounds.astype(np.int64)
    # The padding lets a whole word be read at the last byte.
    padded = np.zeros(bounds[-1] - bounds[0] + WORD + 1, np.uint8)
    padded[: -WORD - 1] = np.frombuffer(text, np.uint8)[bounds[0] : bounds[-1]]
    return Texts(as_words(padded), bounds - bounds[0])


@kernel
def prefetch_text(texts: Texts, number: Any) -> None:
    # `prefetch` takes an array's entries to lie side by side, and these words overlap.
    prefetch(texts.words, texts.bounds[np.uint32(number)] >> 3)


@kernel
def _enter(
    names: Texts, seed: np.uint64, table: Ints, kept: Texts, count: int, numbers: Ints
) -> int:
    """Number the names, adding the new ones to the `count` that are `kept`. Returns the new count.

    An entry of the table is a name's hash, then one more than its number.
    """
    last, mask = len(numbers) - 1, len(table) - 1
    for name in range(len(numbers)):
        numbers[name] = _hash(names, name, seed)
    for name in range(len(numbers)):
        prefetch(table, numbers[min(name + 24, last)] & mask)
        prefetch(kept.bounds, table[numbers[min(name + 12, last)] & mask] & LOW_HALF)
        likely = table[numbers[min(name + 6, last)] & mask] & LOW_HALF
        prefetch_text(kept, max(likely - 1, 0))
        hashed = numbers[name]
        at = hashed & mask
        while table[at] and not (
            table[at] >> 32 == hashed and _same(names, name, kept, (table[at] & LOW_HALF) - 1)
        ):
            at = at + 1 & mask
        if not table[at]:
            low, size = names.bounds[name], names.bounds[name + 1] - names.bounds[name]
            for byte in range(0, size, WORD):
                kept.words[kept.bounds[count] + byte] = names.words[low + byte]
            kept.bounds[count + 1] = kept.bounds[count] + size
            count += 1
            table[at] = hashed << 32 | count
        numbers[name] = (table[at] & LOW_HALF) - 1
    return count


@kernel
def _sort(names: Texts, keyed: Ints, spare: Ints, waiting: Ints, tally: Ints) -> None:
    """Leave the numbers of distinct names in `keyed[1]`, in the order of the names' bytes.

    `waiting` is a stack of the ranges still to be sorted, each with the depth of its keys.
    """
    keys, order, size = keyed[0], keyed[1], int(keyed.shape[1] > 1)
    for at in range(len(order)):
        keys[at], order[at] = _key(names, at, 0), at
    waiting[0, 0], waiting[0, 1], waiting[0, 2] = 0, len(order), 0
    while size:
        low, high, depth = waiting[size - 1, 0], waiting[size - 1, 1], waiting[size - 1, 2]
        differing = shift = np.uint64(0)
        for at in range(low, high):
            differing |= keys[at] ^ keys[low]
        if not differing:
            waiting[size - 1, 2] = depth = depth + WORD - 1
            for at in range(low, high):
                keys[at] = _key(names, np.int64(order[at]), depth)
            continue
        if high - low <= FEW_NAMES:
            _insertion_sort(keys[low:high], order[low:high])
        else:
            while differing >> shift > np.uint64(255):
                shift += np.uint64(WORD)
            _counting_sort(keys[low:high], order[low:high], shift, spare, tally)
        size -= 1
        for at in range(low + 1, high + 1):
            if at == high or keys[at] >> shift != keys[low] >> shift:
                if at - low > 1:
                    waiting[size, 0], waiting[size, 1], waiting[size, 2] = low, at, depth
                    size += 1
                low = at


@kernel
def _key(names: Texts, name: Any, depth: int) -> np.uint64:
    """Seven bytes from `depth` on, then how many are left, up to eight. It sorts as they do."""
    at = names.bounds[name] + depth
    left, word, key = min(names.bounds[name + 1] - at, WORD), names.words[at], np.uint64(0)
    for byte in range(WORD - 1):
        key = (key | word >> np.uint64(8 * byte) & np.uint64(255 * (byte < left))) << np.uint64(8)
    return np.uint64(key | np.uint64(left))


@kernel
def _insertion_sort(keys: Ints, order: Ints) -> None:
    for start in range(1, len(keys)):
        key, name, at = keys[start], order[start], start
        while at and keys[at - 1] > key:
            keys[at], order[at] = keys[at - 1], order[at - 1]
            at -= 1
        keys[at], order[at] = key, name


@kernel
def _counting_sort(keys: Ints, order: Ints, shift: np.uint64, spare: Ints, tally: Ints) -> None:
    """By the byte of the keys at `shift`."""
    for byte in range(256):
        tally[byte] = 0
    for at in range(len(keys)):
        spare[0, at], spare[1, at] = keys[at], order[at]
        tally[keys[at] >> shift & np.uint64(255)] += 1
    start = 0
    for byte in range(256):
        tally[byte], start = start, start + tally[byte]
    for at in range(len(keys)):
        digit = spare[0, at] >> shift & np.uint64(255)
        keys[tally[digit]], order[tally[digit]] = spare[0, at], spare[1, at]
        tally[digit] += 1


@kernel
def _move(old: Ints, table: Ints) -> None:
    for entry in old:
        at = entry >> 32 & len(table) - 1
        while entry and table[at]:
            at = at + 1 & len(table) - 1
        if entry:
            table[at] = entry


@kernel
def _hash(names: Texts, name: int, seed: np.uint64) -> int:
    """31 bits."""
    low, high, half = names.bounds[name], names.bounds[name + 1], np.uint64(32)
    mixed = seed * np.uint64(2 * (high - low) + 1)
    for at in range(low, high, WORD):
        mixed = (mixed ^ _word(names.words, at, high)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> half) * np.uint64(0xD6E8FEB86659FD93)
    return int(np.int64(mixed >> np.uint64(33)))


@kernel
def _same(names: Texts, name: int, others: Texts, other: int) -> bool:
    low, high = names.bounds[name], names.bounds[name + 1]
    shift = others.bounds[other] - low
    same = others.bounds[other + 1] == high + shift
    while same and low < high:
        same = _word(names.words, low, high) == _word(others.words, low + shift, high + shift)
        low += WORD
    return bool(same)


@kernel
def _word(words: Ints, at: int, end: int) -> np.uint64:
    """Up to eight bytes from `at`, none of them from `end` on."""
    return np.uint64(words[at] << np.uint64(8 * max(at + WORD - end, 0)))
