import json

import pytest

from stream.errors import UnavailableError
from stream.store.lease import Lease
from stream.store.user_index import index_pages, search_users, users_beginning
from stream.store.view import PageId, pack, page_number, read_entries
from stream.store.view_writer import ViewWriter
from tests.feeds import event, random_feed

USERS = [f"user{n}" for n in range(15)] + ["loner"]


def view_keys(service):
    return [service.store.key(shard, "view") for shard in service.store.shards]


def test_view_equals_the_topics_through_previews_losses_and_a_new_leader(make_service):
    service = make_service(preview=True)
    service.send(random_feed(links=30))
    service.start().settle()
    with service.store.redis() as redis:
        old = {key: redis.dump(key) for key in view_keys(service)}

    # Nobody's neighbours change, so only this user is sent a list.
    service.send([event("loner", 11.5, "tag:alone")])
    service.settle()
    assert len({message["revision"] for message in service.lists().values()}) > 1
    assert service.view_equals_topics(USERS)

    published = len(service.read())
    with service.store.redis() as redis:
        for key, dumped in old.items():
            redis.restore(key, 0, dumped, replace=True)
        redis.delete(view_keys(service)[3])
    service.until(lambda: service.view_equals_topics(USERS))

    service.stop("refresh")
    with service.store.redis() as redis:
        redis.delete(*view_keys(service))
    service.start("refresh").settle()
    assert service.view_equals_topics(USERS)
    assert len(service.read()) == published

    with service.store.redis() as redis:
        redis.delete(*redis.keys(f"{service.settings.name}:*"))
    service.settle()
    assert service.view_equals_topics(USERS)
    with service.store.redis() as redis:
        assert {redis.ttl(key) for key in view_keys(service)} == {-1}


def leader_with(store, message):
    lease = Lease(store)
    assert lease.take()
    writer = ViewWriter(store, lease)
    writer.put(PageId("similar", page_number(b"ann")), pack({b"ann": json.dumps(message).encode()}))
    return lease, writer


@pytest.mark.parametrize("frozen", ["before confirming its lease", "after confirming it"])
def test_frozen_leader_cannot_overwrite_its_successors_view(service, frozen):
    lease, writer = leader_with(service.store, "old")
    confirm = lease.confirm

    def be_replaced():
        lease.release()
        leader_with(service.store, "new")[1].flush()

    if frozen.startswith("before"):
        be_replaced()
    else:
        lease.confirm = lambda: (confirm(), be_replaced())
    with pytest.raises(UnavailableError):
        writer.flush()
    assert read_entries(service.store, "similar", ["ann"]) == {"ann": b'"new"'}


def test_search_runs_across_the_pages_of_the_index(service):
    users = [f"U{n:04}" for n in range(2000)]
    _, writer = leader_with(service.store, "")
    for place, page in index_pages(users, {"U1999": "a"}).items():
        writer.put(place, page)
    writer.flush()
    for prefix in ("u0", "u05", "U051", "u0511", "u1999", "u2", "t", "v"):
        expected = [user for user in users if user.startswith(prefix.upper())]
        assert users_beginning(service.store, prefix, 1000) == expected
    assert users_beginning(service.store, "", 2) == ["U1999", "U0000"]
    assert users_beginning(service.store, "", 2, offset=1999) == ["U1998"]
    assert search_users(service.store, "999", 5) == ["U0999", "U1999"]
    assert search_users(service.store, " @\uff21 ", 5) == ["U1999"]
