"""Settings, from flags, then STREAM_* variables, then a TOML file."""

from stream.settings.model import Settings
from stream.settings.sources import load_settings

__all__ = ["Settings", "load_settings"]
