"""One numbering for the names in a column whose chunks have dictionaries of their own.

Arrow's own way is three times as slow on millions of names, as it waits for memory at each one.
Here the repeats are first thinned out and the rest roughly ordered, which leaves it little to do.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.model.arrays import Ints, bounds_of, renumbering
from stream.model.kernels import kernel, prefetch

WORD = 8


def number_names(column: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """The distinct names in code point order, and each row's place among them.

    Names that a dictionary holds and no row uses are included.
    """
    # Slices of one array have the same dictionary, which is then read once.
    dictionaries = {_address(chunk.dictionary): chunk.dictionary for chunk in column.chunks}
    starts = dict(
        zip(
            dictionaries, bounds_of(np.array([*map(len, dictionaries.values())], int)), strict=False
        )
    )
    names, numbers = _number(list(dictionaries.values()))
    rows = [
        numbers[starts[_address(chunk.dictionary)] :][chunk.indices.to_numpy()]
        for chunk in column.chunks
    ]
    return names, np.concatenate([numbers[:0], *rows])


def _address(names: pa.Array) -> tuple[int, ...]:
    return names.offset, len(names), *(part.address for part in names.buffers() if part)


def _number(arrays: list[pa.Array]) -> tuple[pa.Array, Ints]:
    """The distinct names in order, and the place among them of each name in `arrays`."""
    # The padding lets a whole word be read at the last byte.
    padded = [*arrays, pa.array([" " * WORD])]
    names = pa.concat_arrays([array.cast(pa.large_string()) for array in padded])[:-1]
    if not len(names):
        return names.cast(pa.string()), np.zeros(0, np.int32)
    _, offset_bytes, text = names.buffers()
    offsets = np.frombuffer(offset_bytes, np.int64, len(names) + 1)
    words = np.ndarray(offsets[-1] + 1, np.uint64, text, strides=(1,))

    twins = np.empty(len(names), np.int32)
    _find_twins(words, offsets, np.zeros(2 ** len(names).bit_length(), np.int32), twins)
    kept = np.flatnonzero(twins == np.arange(len(names), dtype=np.int32))
    kept = kept[np.argsort(words[offsets[kept]].byteswap())]
    names = names.take(kept)
    order = pc.sort_indices(names).to_numpy()
    names = names.take(order)
    new = np.append(True, pc.not_equal(names[1:], names[:-1]).to_numpy(zero_copy_only=False))
    numbers = np.empty(len(twins), np.int32)
    numbers[kept[order]] = renumbering(new)
    return names.filter(new).cast(pa.string()), numbers[twins]


@kernel
def _find_twins(words: Ints, offsets: Ints, table: Ints, twins: Ints) -> None:
    """Point most repeated names at an earlier copy, and the others at themselves.

    `words[i]` is the eight bytes from byte `i`. The table keeps only the last name with each hash.
    """
    last, half = len(twins) - 1, np.uint64(32)
    for name in range(len(twins)):
        mixed = np.uint64(0)
        for at in range(offsets[name], offsets[name + 1], WORD):
            mixed = (mixed ^ _word(words, at, offsets[name + 1])) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> half
        twins[name] = (mixed * np.uint64(0xD6E8FEB86659FD93) >> half) & np.uint64(len(table) - 1)
    for name in range(len(twins)):
        prefetch(table, twins[min(name + 32, last)])
        place = twins[name]
        twins[name], table[place] = table[place], name
    for name in range(len(twins)):
        prefetch(offsets, twins[min(name + 32, last)])
        prefetch(twins, twins[min(name + 32, last)])
        prefetch(words, offsets[twins[min(name + 16, last)]])
        twin, low, high = twins[name], offsets[name], offsets[name + 1]
        shift = offsets[twin] - low
        same = offsets[twin + 1] == high + shift
        while same and low < high:
            same = _word(words, low, high) == _word(words, low + shift, high + shift)
            low += WORD
        twins[name] = twins[twin] if same else name


@kernel
def _word(words: Ints, at: int, end: int) -> np.uint64:
    """Up to eight bytes from `at`, none of them from `end` on."""
    return np.uint64(words[at] << np.uint64(8 * max(at + WORD - end, 0)))
