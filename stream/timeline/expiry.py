"""Telling a file or a feed that is older than the window from the stragglers that any feed has."""

from typing import NamedTuple

# Up to one event in this many is a straggler.
_ONE_IN = 10


class Totals(NamedTuple):
    """How many events the store had counted, and refused as too old, at some moment."""

    counted: int = 0
    expired: int = 0

    def too_old(self, usual: Totals) -> int:
        """The events refused since the `usual` totals, or 0 if they are only stragglers."""
        counted, expired = self.counted - usual.counted, self.expired - usual.expired
        many = expired >= _ONE_IN and expired * _ONE_IN > counted
        return max(expired, 0) if many or not counted else 0

    def usual(self, before: Totals) -> Totals:
        """These totals if newer events outweigh those refused since `before`, and else those."""
        outweighed = (self.expired - before.expired) * _ONE_IN <= self.counted - before.counted
        return self if outweighed or self.expired <= before.expired else before
