"""The faults. Each returns whether it struck, and leaves the world with all its parts running."""

import shutil
import signal
import time
from contextlib import closing, suppress

import psutil

from stream.errors import UnavailableError
from stream.store.connection import Store
from stream.store.lease import read_leader
from tests.chaos.proxy import Trap

COUNTING = b":ids:"  # only a batch with events names the keys of sealed ids
SEALING = b"LRANGE"  # comes between the freeze and the swap
PATIENCE = 15


def _trap(copies, marker, action):
    """Run `action(copy, request, deliver)` at the first such request of any of the copies."""
    traps = {}
    for copy in copies:

        def once(request, deliver, copy=copy):
            for other in copies:
                other.proxy.trap = None
            return action(copy, request, deliver)

        traps[copy] = copy.proxy.trap = Trap(marker, once)
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline and not any(t.sprung.is_set() for t in traps.values()):
        time.sleep(0.02)
    for copy in copies:
        copy.proxy.trap = None
    time.sleep(0.05)
    return [copy for copy, trap in traps.items() if trap.sprung.is_set() and trap.done.wait(60)]


def _kill_at(world, copies, marker):
    share = world.rng.random()

    def action(copy, request, deliver):
        copy.kill()
        deliver(request[: int(len(request) * share)])
        time.sleep(0.1)

    struck = _trap(copies, marker, action)
    for copy in struck:
        copy.start()
    return bool(struck)


def _freeze_at(world, copies, marker):
    """The request reaches Redis only after the copy's work has passed to another."""

    def action(copy, request, deliver):
        copy.process.send_signal(signal.SIGSTOP)
        time.sleep(world.service.settings.lease + 2.5)
        copy.process.send_signal(signal.SIGCONT)
        deliver(request, reply=True)
        return True

    return bool(_trap(copies, marker, action))


def _drop_reply(copies, marker):
    def action(copy, request, deliver):
        deliver(request)
        time.sleep(0.2)

    return bool(_trap(copies, marker, action))


def _leader_mid_publish(world):
    """The leader, stopped by SIGSTOP with lists written and their transaction still open."""
    service, deadline = world.service, time.monotonic() + PATIENCE

    def open_transaction():
        written = service.topics.ends(service.settings.lists, "read_uncommitted")
        committed = service.topics.ends(service.settings.lists)
        return any(written[partition] > committed[partition] for partition in written)

    while time.monotonic() < deadline:
        with suppress(UnavailableError):
            leader = read_leader(service.store) or ""
            for copy in world.refreshes:
                if leader.endswith(f" {copy.process.pid}") and open_transaction():
                    copy.process.send_signal(signal.SIGSTOP)
                    time.sleep(0.2)
                    if open_transaction():
                        return copy
                    copy.process.send_signal(signal.SIGCONT)
        time.sleep(0.005)
    return None


def kill_ingest_mid_batch(world):
    return _kill_at(world, world.ingests, COUNTING)


def kill_refresh_mid_seal(world):
    return _kill_at(world, world.refreshes, SEALING)


def kill_refresh_mid_publish(world):
    if leader := _leader_mid_publish(world):
        leader.kill()
        leader.start()
    return bool(leader)


def kill_run(world):
    world.run.start()
    supervisor = psutil.Process(world.run.process.pid)
    time.sleep(world.rng.uniform(3, 5))
    children = supervisor.children(recursive=True)
    world.run.kill()
    _, orphans = psutil.wait_procs(children, 10)
    orphans = [child for child in orphans if child.status() != psutil.STATUS_ZOMBIE]
    for orphan in orphans:
        orphan.kill()
    assert not orphans, "run left orphans"
    return bool(children)


def ingest_leaves_and_joins(world):
    copy = world.rng.choice(world.ingests)
    copy.process.terminate()
    # Before its handlers are in place, a starting copy ends by the signal itself.
    assert copy.process.wait(10) in (0, -signal.SIGTERM), copy.log.read_text()[-2000:]
    time.sleep(world.rng.random())
    copy.start()
    return True


def freeze_ingest(world):
    return _freeze_at(world, world.ingests, COUNTING)


def freeze_leader_mid_seal(world):
    return _freeze_at(world, world.refreshes, SEALING)


def freeze_leader_mid_publish(world):
    if leader := _leader_mid_publish(world):
        time.sleep(world.service.settings.lease + 2.5)
        leader.process.send_signal(signal.SIGCONT)
    return bool(leader)


def drop_count_reply(world):
    return _drop_reply(world.ingests, COUNTING)


def drop_swap_reply(world):
    return _drop_reply(world.refreshes, b":block:")


def _restart(world, server, meanwhile=lambda: None):
    # A copy that finds a server away while it starts gives up, as it should.
    world.wait_until_started()
    world.rng.choice([server.kill, server.stop])()
    meanwhile()
    time.sleep(world.rng.random())
    server.start()
    return True


def restart_redis(world):
    return _restart(world, world.servers.redis)


def restart_kafka(world):
    return _restart(world, world.servers.kafka)


def roll_redis_back(world, meanwhile=lambda: None):
    redis, copy = world.servers.redis, world.folder / "snapshot"
    data, process = redis.directory / "appendonlydir", psutil.Process(redis.pid)
    process.suspend()
    shutil.copytree(data, copy)
    process.resume()
    meanwhile()
    time.sleep(world.rng.uniform(1, 3))

    def restore():
        shutil.rmtree(data)
        copy.rename(data)

    return _restart(world, redis, restore)


def redis_out_of_memory(world):
    world.wait_until_started()
    with world.service.store.redis() as redis:
        redis.connection_pool.disconnect()
        redis.config_set("maxmemory", 1)
        time.sleep(world.rng.uniform(1, 3))
        redis.config_set("maxmemory", 0)
    return True


def empty_redis(world):
    # An old client may send this to a cluster's former primaries.
    with closing(Store(world.service.settings)) as store, store.redis() as redis:
        redis.flushall()
    return True


def abort_a_transaction(world):
    with suppress(UnavailableError):
        producer = world.service.new_producer(transactional_id="chaos")
        producer.init_transactions()
        producer.begin_transaction()
        for value in world.feed[max(world.sent - 200, 0) : world.sent]:
            producer.send(world.service.settings.events, value)
        producer.flush(30)
        producer.abort_transaction()
        producer.close(0)
        return True
    return False


def add_a_partition(world):
    service = world.service
    with suppress(UnavailableError):
        wanted = {service.settings.events: len(service.topics.input_ends()) + 1}
        return bool(service.topics.ask(lambda admin: admin.create_partitions(wanted)))
    return False


# With how often each comes, in a deck that is shuffled and dealt out.
FAULTS = {
    kill_ingest_mid_batch: 6,
    kill_refresh_mid_seal: 3,
    kill_refresh_mid_publish: 3,
    kill_run: 1,
    ingest_leaves_and_joins: 4,
    freeze_ingest: 2,
    freeze_leader_mid_seal: 1,
    freeze_leader_mid_publish: 1,
    drop_count_reply: 5,
    drop_swap_reply: 3,
    restart_redis: 2,
    roll_redis_back: 2,
    redis_out_of_memory: 2,
    restart_kafka: 1,
    abort_a_transaction: 1,
    add_a_partition: 1,
}
