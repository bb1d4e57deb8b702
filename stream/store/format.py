"""Whether this Redis, and the store in it, are safe to use with these settings."""

import json
import secrets

from redis.exceptions import NoPermissionError, ResponseError

from stream.errors import StreamError
from stream.settings import Settings
from stream.settings.values import spell_duration
from stream.store.connection import LEADER, Store
from stream.store.old_links import carry_hides
from stream.store.state import FORMAT_1_STATE, STATE

FORMAT = 2
_SHAPING = ("interval", "shards")


class UnsuitableStoreError(StreamError):
    """The store was made by another version, or with other settings."""


def open_store(store: Store) -> None:
    """Check the server and the store, stamp an empty store, and upgrade one of format 1.

    Call it before any write. Safe to interrupt: the next call upgrades the shards that are left.
    """
    check_server(store)
    with store.redis() as client:
        key = store.key(LEADER, "format")
        if not client.exists(key):
            client.set(key, json.dumps(_shape(store)), nx=True)
        if check_format(store) < FORMAT:
            carry_hides(store)
            client.set(key, json.dumps(_shape(store)))
    # Whatever the stamp says, since one node of a cluster can go back to before the upgrade.
    token = secrets.randbits(62) + 1
    keys = [[store.key(shard, FORMAT_1_STATE), store.key(shard, STATE)] for shard in store.shards]
    store.run_each("upgrade", [(pair, [token, shard]) for shard, pair in enumerate(keys)])


def server_info(store: Store) -> dict[str, object]:
    """What INFO says, or nothing where that command is withheld."""
    with store.redis() as client:
        client.ping()
        try:
            return dict(client.info())
        except NoPermissionError, ResponseError:
            return {}


def check_server(store: Store) -> None:
    info, place = server_info(store), f"Redis at {store.settings.redis_address}"
    version = str(info.get("redis_version", "7"))
    if int(version.split(".")[0]) < 7:
        raise StreamError(f"{place} is version {version}. Upgrade it to 7.0 or later.")
    # Only the lease has an expiry, and losing it is harmless, so the volatile policies are safe.
    policy = str(info.get("maxmemory_policy", ""))
    if policy.startswith("allkeys"):
        raise StreamError(
            f"{place} has maxmemory-policy {policy}, which could drop counts without a trace. "
            "Set it to noeviction."
        )


def read_stamp(store: Store) -> dict[str, int]:
    """The store's format and shape, or nothing if there is no store yet."""
    with store.redis() as client:
        return dict(json.loads(client.get(store.key(LEADER, "format")) or "{}"))


def check_format(store: Store) -> int:
    """Returns the store's format, which is this version's or one that `open_store` upgrades."""
    wanted = _shape(store)
    stored = read_stamp(store) or wanted
    place = f'The store "{store.settings.name}" in Redis at {store.settings.redis_address}'
    way_out = (
        "or start again from the topic with `signal-stream reset`, or use another --name with "
        f"--controls-topic {store.settings.controls}, which keeps every forget and hide"
    )
    if stored["format"] not in (1, FORMAT):
        raise UnsuitableStoreError(
            f"{place} has format {stored['format']}, and this version reads {FORMAT}. "
            f"Run the version that wrote it, {way_out}."
        )
    for setting, spell in (("interval", spell_duration), ("shards", str)):
        if stored[setting] != wanted[setting]:
            was, now = spell(stored[setting]), spell(wanted[setting])
            raise UnsuitableStoreError(
                f"{place} was made with --{setting} {was}, not {now}. "
                f"Pass --{setting} {was}, {way_out}."
            )
    return stored["format"]


def as_stored(store: Store) -> Settings:
    """The settings with the store's own interval and shards, for commands that only look."""
    stored = read_stamp(store)
    return store.settings.model_copy(update={k: stored[k] for k in _SHAPING if k in stored})


def clear(store: Store) -> int:
    """Delete every key of the store, the stamp last. Returns how many there were."""
    stamp = store.key(LEADER, "format").encode()
    with store.redis() as client:
        keys = set(client.scan_iter(match=f"{store.settings.name}:{{*}}:*", count=1000))
        for key in sorted(keys, key=lambda key: key == stamp):
            client.unlink(key)
    return len(keys)


def _shape(store: Store) -> dict[str, int]:
    return {"format": FORMAT} | {name: getattr(store.settings, name) for name in _SHAPING}
