"""The settings of `enrich` and `feed`."""

from stream.settings.values import Section


class Enriching(Section):
    pass
