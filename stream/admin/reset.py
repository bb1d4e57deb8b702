"""Going back to a first start: no counts, no lists, and the input to be read from its beginning.

Only the controls stay.
"""

from contextlib import closing
from typing import NamedTuple

from kafka import TopicPartition

from stream.admin.controls import keep_stored_controls, keep_unread_controls
from stream.broker.publisher import Outgoing, Publisher
from stream.broker.topics import Topics
from stream.errors import StreamError
from stream.store.connection import Store
from stream.store.format import clear, read_stamp
from stream.store.lease import Lease, read_leader
from stream.timeline.progress import InputIdentity


class Cleared(NamedTuple):
    keys: int
    lists: int


def reset_service(store: Store, topics: Topics, *, events: bool) -> Cleared:
    """Refuses while a role is running. If it is interrupted, run it again."""
    settings, lease = store.settings, Lease(store)
    group = settings.group_id
    if not topics.find(settings.events) and not read_stamp(store):
        raise StreamError(f'There is no service "{settings.name}" to reset. Check --name.')
    if topics.ask(lambda admin: admin.describe_groups([group]))[group]["members"]:
        raise StreamError(f"ingest is running in the group {group}. Stop the service first.")
    if not lease.take():
        raise StreamError(f"refresh is running on {read_leader(store)}. Stop the service first.")
    with lease.kept():
        keep_stored_controls(store, topics)
        if events and topics.find(settings.events):
            keep_unread_controls(store, topics)
        # Offsets left behind would make the empty Redis look like a lost one.
        outcome = topics.ask(lambda admin: admin.delete_groups([group]))[group]
        if outcome not in ("OK", "GroupIdNotFoundError"):
            raise StreamError(
                f"The group {group} cannot be deleted ({outcome}). Nothing was reset."
            )
        # While the input stays, so do its dead letters: they show which were resent.
        for name in (settings.events, settings.dead_letters) if events else ():
            _empty(topics, name)
        lists = _withdraw_lists(topics)
        return Cleared(clear(store), lists)


def _empty(topics: Topics, name: str) -> None:
    if topics.find(name):
        ends = {TopicPartition(*place): end.offset for place, end in topics.ends(name).items()}
        topics.ask(lambda admin: admin.delete_records(ends))


def _withdraw_lists(topics: Topics) -> int:
    """By tombstones, so that consumers drop their copies too."""
    settings = topics.settings
    if not topics.find(settings.lists):
        return 0
    with closing(Publisher(topics)) as publisher:
        published = publisher.read_published()
        for topic, keys in published.digests.items():
            tombstones = (Outgoing(key, None, 0) for key in keys)
            publisher.publish(topic, published.revision + 1, InputIdentity(), tombstones)
    return len(published.digests[settings.lists])
