"""The settings of `serve` and of the metrics."""

from stream.settings.values import Section


class Serving(Section):
    pass
