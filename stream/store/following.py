"""Reading a shard's batches as they are counted, without disturbing ingest or a seal."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest

from stream.store.blocks import Block, decode_block
from stream.store.connection import Store
from stream.store.packing import batch_digest
from stream.store.sealing import Entry
from stream.store.state import STATE

_KEYS = (STATE, "frozen", "live", "blocks")
_PAGE_BYTES = 2**18
_CHECKSUMS = 2**48


class Position(NamedTuple):
    """How far a reader has got. With no seal it is at the start of whichever is current."""

    seal: bytes = b""
    batches: int = 0  # since that seal
    checksum: int = 0  # of every batch ever counted up to here

    def after(self, batches: Sequence[bytes]) -> Position:
        checksum = (self.checksum + sum(map(batch_digest, batches))) % _CHECKSUMS
        return Position(self.seal, self.batches + len(batches), checksum)

    def ends_with(self, batches: Sequence[bytes], earlier: Position) -> int | None:
        """How many of the last `batches` came after `earlier`, or None if more than those did."""
        checksum = self.checksum
        for taken, batch in enumerate([*reversed(batches), b""]):
            if checksum == earlier.checksum:
                return taken
            checksum = (checksum - batch_digest(batch)) % _CHECKSUMS
        return None


class Page(NamedTuple):
    """One shard at one instant."""

    end: Position
    controls: bytes  # changes whenever its erasures may have
    batches: list[bytes]  # the increments of some that follow the position asked for
    manifest: dict[int, Entry]  # for a position with no seal


def read_pages(store: Store, positions: Mapping[int, Position]) -> list[Page]:
    """For each of some shards, what follows a position. Nothing does if the seal has changed."""
    calls = [
        ([store.key(shard, name) for name in _KEYS], [seal, batches, _PAGE_BYTES])
        for shard, (seal, batches, _) in positions.items()
    ]
    return [
        Page(
            Position(seal, length, int(checksum)),
            controls,
            batches,
            {int(n): Entry.parse(text) for n, text in zip(flat[::2], flat[1::2], strict=True)},
        )
        for seal, checksum, controls, length, batches, flat in store.run_each("follow", calls)
    ]


def read_blocks(store: Store, shard: int, entries: Mapping[int, Entry]) -> dict[int, Block] | None:
    """By interval, or None if a seal has replaced any of them."""
    with store.redis() as client:
        pipeline = client.pipeline(transaction=False)
        for interval in entries:
            pipeline.get(store.key(shard, f"block:{interval}"))
        found = list(zip(entries, pipeline.execute(), strict=True))
    if any(xxh3_128_hexdigest(block or b"") != entries[n].digest for n, block in found):
        return None
    return {interval: Block(decode_block(block)) for interval, block in found}
