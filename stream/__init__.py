"""Streaming user profiles, similar users and recommendations, on the bag-of-signals model.

`stream.load(file or table)` is the way in to the Python API.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stream.api import Events, Profile, Report, StreamError, load

__all__ = ["Events", "Profile", "Report", "StreamError", "load"]


def __getattr__(name: str) -> object:
    # Every command imports this package, and the API takes most of a second to import.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from stream import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
