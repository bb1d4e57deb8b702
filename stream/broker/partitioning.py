"""The partition that Kafka's Java client chooses for a key: MurmurHash2, for many keys at once.

kafka-python hashes a byte at a time in Python, which costs more than all the rest of a write.
"""

from collections.abc import Sequence

import numpy as np

_SEED, _MIXER = np.uint32(0x9747B28C), np.uint32(0x5BD1E995)


def partitions_of(keys: Sequence[bytes], partitions: int) -> list[int]:
    sizes = np.fromiter(map(len, keys), np.uint32, len(keys))
    width = int(sizes.max(initial=0)) // 4 + 1
    words = np.array(keys, f"S{4 * width}").view("<u4").reshape(len(keys), width)

    hashes, whole_words = _SEED ^ sizes, sizes // 4
    for place, word in enumerate(words.T[:-1] * _MIXER):
        mixed = hashes * _MIXER ^ (word ^ word >> 24) * _MIXER
        hashes = np.where(place < whole_words, mixed, hashes)
    rest = words[np.arange(len(keys)), whole_words]
    hashes = np.where(sizes % 4, (hashes ^ rest) * _MIXER, hashes)
    hashes = (hashes ^ hashes >> 13) * _MIXER
    return list((((hashes ^ hashes >> 15) & 0x7FFFFFFF) % partitions).tolist())
