"""Refresh as a process of its own, on two real Ray nodes."""

from contextlib import closing
from tempfile import TemporaryDirectory

import pytest

from stream.errors import StreamError, UnavailableError
from stream.settings import load_settings
from tests.distributed.nodes import Nodes, free_port
from tests.feeds import at, click_feed, event, random_catalogue, random_feed

pytest.importorskip("ray")


@pytest.fixture
def nodes():
    # Ray's socket paths would be too long under pytest's folder.
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, closing(Nodes(folder)) as made:
        yield made


@pytest.mark.long
@pytest.mark.timeout(420)  # a new worker compiles the kernels for read-only arrays
def test_lists_equal_replay_although_a_worker_and_then_a_node_are_killed(make_service, nodes):
    service = make_service(shards=4, name_sharers=True)
    hidden = [{"item": "tag:3"}, {"user": "user5"}]
    service.send([{"control": "hide", "time": at(0)} | one for one in hidden])
    service.send(random_feed(3000, users=150, links=40))
    service.send(click_feed(links=40))
    service.send_catalogue(random_catalogue(links=30))
    service.start("ingest").drain()
    env = service.env | nodes.env
    refresh = service.spawn("refresh", "--ray", nodes.address, env=env)

    def caught(task):
        assert refresh.poll() is None
        service.send([event("user1", 5, "tag:1")])  # another refresh, in case one is missed
        return nodes.worker_in(task, seconds=1)

    service.until(lambda: caught("search"), 180).kill()
    service.assert_equals_replay()
    assert service.recommendations()
    assert b'tag:3"' not in b"".join(record.value or b"" for record in service.read())

    # The node takes with it lists that the recommendations and the view still need.
    service.send(random_feed(500, days=2, users=200, seed=2, first_day=12, links=40))
    service.until(lambda: caught("fit_ranker"))
    nodes.kill_second()
    service.assert_equals_replay()
    assert service.view_equals_topics()


def test_ray_that_is_not_there_is_an_outage():
    from stream.distributed.cluster import Cluster

    with pytest.raises(UnavailableError, match=r"cannot be reached.*correct --ray"):
        Cluster(f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize("address", ["auto", "local", "ray://head:10001", "head:99999"])
def test_address_must_name_a_running_head(address):
    with pytest.raises(StreamError, match="HOST:PORT of the head node"):
        load_settings({"ray": address})
