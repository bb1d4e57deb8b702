"""The handles of forgotten and hidden users, since a mention by handle names them too."""

from collections.abc import Iterable, Sequence, Set

import pyarrow as pa
import pyarrow.compute as pc

from stream.events.digests import user_digest
from stream.events.limits import HANDLE_PREFIX
from stream.live.shard import ShardCopy, as_table
from stream.pipeline.counts import handles_in, rows_where
from stream.pipeline.erasure import Erasures


class ErasedHandles:
    def __init__(self) -> None:
        self._erasures, self._erased = Erasures(), frozenset[int]()
        self._pairs: set[tuple[int, str]] = set()

    def update(
        self, erasures: Erasures, copies: Sequence[ShardCopy], new_rows: Sequence[pa.RecordBatch]
    ) -> frozenset[str]:
        """The handles among the `copies` as the last call left them, and among the rows since."""
        if erasures is not self._erasures:
            erased = erasures.hidden.union(erasures.forgotten)
            newly, self._erasures, self._erased = erased - self._erased, erasures, erased
            self._pairs = {pair for pair in self._pairs if pair[0] in erased}
            for shard in {digest % len(copies) for digest in newly}:
                self._search(copies[shard].counts(), newly)
        if self._erased:
            self._search(new_rows, self._erased)
        return frozenset(handle for _, handle in self._pairs)

    def _search(self, counts: Iterable[pa.RecordBatch], users: Set[int]) -> None:
        labels = rows_where(
            as_table(counts), lambda names: pc.starts_with(names, HANDLE_PREFIX).to_numpy(False)
        )
        if len(labels):
            pairs = handles_in(labels["user"], labels["concept"])
            digested = ((user_digest(user), handle) for user, handle in pairs)
            self._pairs.update(pair for pair in digested if pair[0] in users)
