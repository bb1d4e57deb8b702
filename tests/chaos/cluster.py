"""A real Redis Cluster of three primaries and their replicas, and the faults particular to it."""

import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import redis
from redis.crc import key_slot

from stream.local.kafka import KafkaServer
from stream.local.process import free_port
from stream.local.redis import RedisServer
from stream.local.servers import LocalServers
from tests.chaos import faults
from tests.service import eventually

SLOTS = 16_384


class Node(RedisServer):
    def __init__(self, directory):
        self.bus = free_port()
        options = {
            "cluster-enabled": "yes",
            "cluster-port": self.bus,
            "cluster-node-timeout": 2000,
            "cluster-allow-replica-migration": "no",
            "repl-diskless-sync-delay": 0,
        }
        super().__init__(
            directory, [f"{part}" for k, v in options.items() for part in (f"--{k}", v)]
        )

    def ask(self, *words):
        with redis.Redis.from_url(self.url, decode_responses=True) as client:
            client.response_callbacks.clear()
            return client.execute_command(*words)

    def healthy(self):
        synced = "master_link_status:down" not in self.ask("INFO", "replication")
        ranges = self.ask("CLUSTER", "SLOTS")
        replicated = all(len(owners) >= 4 for owners in ranges)
        return synced and replicated and "cluster_state:ok" in self.ask("CLUSTER", "INFO")


class Cluster:
    """Stands where one Redis does. Clients learn of the other nodes from the first."""

    def __init__(self, nodes):
        self.nodes, self.url, self.port = nodes, nodes[0].url, nodes[0].port
        for number, node in enumerate(nodes[:3]):
            node.ask("CLUSTER", "ADDSLOTSRANGE", number * SLOTS // 3, (number + 1) * SLOTS // 3 - 1)
        for node in nodes[1:]:
            nodes[0].ask("CLUSTER", "MEET", "127.0.0.1", node.port, node.bus)
        for primary, replica in zip(nodes[:3], nodes[3:], strict=True):
            name = primary.ask("CLUSTER", "MYID")
            eventually(lambda: name in replica.ask("CLUSTER", "NODES"))  # noqa: B023
            replica.ask("CLUSTER", "REPLICATE", name)
        self.wait_until_healthy()

    def wait_until_healthy(self):
        eventually(lambda: all(node.healthy() for node in self.nodes))

    def primaries(self):
        return [node for node in self.nodes if node.ask("ROLE")[0] == "master"]

    def owner(self, slot, asking):
        ranges = asking.ask("CLUSTER", "SLOTS")
        (port,) = [primary[1] for low, high, primary, *_ in ranges if low <= slot <= high]
        return next(node for node in self.nodes if node.port == port)


@contextmanager
def cluster_servers():
    with TemporaryDirectory() as folder, ExitStack() as running:
        kafka = KafkaServer(Path(folder, "kafka"))
        nodes = [Node(Path(folder, f"redis-{number}")) for number in range(6)]
        for server in (kafka, *nodes):
            running.callback(server.kill)
            server.start()
        yield LocalServers(kafka, Cluster(nodes))


def _some_slot(world):
    store = world.service.store
    return key_slot(store.key(world.rng.choice([*store.shards, "leader"]), "state").encode())


def fail_over(world):
    """A primary dies with writes that its replica never got."""
    world.wait_until_started()
    cluster, slot = world.servers.redis, _some_slot(world)
    primary = cluster.owner(slot, cluster.nodes[0])
    witness = next(node for node in cluster.primaries() if node is not primary)
    for replica in cluster.nodes:
        if replica.ask("ROLE")[:3] == ["slave", "127.0.0.1", primary.port]:
            replica.ask("CONFIG", "SET", "masteruser", "nobody", "masterauth", "wrong")
            primary.ask("CLIENT", "KILL", "TYPE", "replica")
            time.sleep(1.5)
            primary.kill()
            eventually(lambda: cluster.owner(slot, witness) is not primary)
            replica.ask("CONFIG", "SET", "masteruser", "", "masterauth", "")
            primary.start()
            cluster.wait_until_healthy()
            return True
    return False


def migrate_a_slot(world):
    """Slowly, so that for a while a shard's keys are on two nodes."""
    world.wait_until_started()
    cluster, slot = world.servers.redis, _some_slot(world)
    source = cluster.owner(slot, cluster.nodes[0])
    others = [node for node in cluster.primaries() if node is not source]
    target = world.rng.choice(others)
    name = target.ask("CLUSTER", "MYID")
    target.ask("CLUSTER", "SETSLOT", slot, "IMPORTING", source.ask("CLUSTER", "MYID"))
    source.ask("CLUSTER", "SETSLOT", slot, "MIGRATING", name)
    while keys := source.ask("CLUSTER", "GETKEYSINSLOT", slot, 10):
        source.ask("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *keys)
        time.sleep(0.2)
    for node in (target, source, *others):
        node.ask("CLUSTER", "SETSLOT", slot, "NODE", name)
    cluster.wait_until_healthy()
    return True


def kill_a_copy(world):
    """At any moment: a cluster's clients go round the proxies that pick the moment."""
    copy = world.rng.choice(world.ingests + world.refreshes)
    time.sleep(world.rng.random() * 2)
    copy.kill()
    copy.start()
    return True


CLUSTER_FAULTS = {
    fail_over: 3,
    migrate_a_slot: 4,
    kill_a_copy: 4,
    faults.kill_refresh_mid_publish: 1,
    faults.freeze_leader_mid_publish: 1,
    faults.ingest_leaves_and_joins: 2,
}
