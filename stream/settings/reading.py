"""The settings that say how records are read."""

from stream.settings.values import KafkaNames, Section, setting


class Reading(Section):
    input_topics: KafkaNames = setting(
        (), "A further topic to read, and never write to. Repeatable.", flag="--input"
    )
