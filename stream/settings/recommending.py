"""The settings of recommendations."""

from stream.settings.values import Section


class Recommending(Section):
    pass
