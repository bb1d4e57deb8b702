"""How far `feed` has read Jetstream, in Unix microseconds."""

from stream.store.connection import Store


def read_cursor(store: Store) -> int:
    """0 before the first record."""
    with store.redis() as client:
        return int(client.get(_key(store)) or 0)


def save_cursor(store: Store, cursor: int) -> None:
    with store.redis() as client:
        client.set(_key(store), cursor)


def _key(store: Store) -> str:
    return store.key("feed", "bluesky")
