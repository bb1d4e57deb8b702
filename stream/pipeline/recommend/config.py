"""What shapes recommendations: the settings, and one request's filters."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class RecommendConfig:
    """`max_age` is in intervals."""

    kind: str = "item"
    top: int = 20
    max_age: int = 7
    name_sharers: bool = False


@dataclass(frozen=True)
class Filters:
    """Concepts and labels are as the catalogue normalises them, and items as written."""

    limit: int = 20
    having: Sequence[str] = ()  # an item must have all of these
    without: Sequence[str] = ()
    exclude: Sequence[str] = ()
    max_age: float | None = None  # seconds
