"""The errors that reach a user. Each message names the place, the cause and the way out."""


class StreamError(Exception):
    """Something that a person has to put right. Commands print it without a traceback."""


class UnavailableError(StreamError):
    """Kafka or Redis cannot serve us now. A running role waits and tries again."""
