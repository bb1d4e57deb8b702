"""The same lists, without `because`, as one would put them together from the usual libraries.

python -m benchmarks.peer_lists PEER THREADS FILE          file to lists on standard output
python -m benchmarks.peer_lists PEER THREADS FILE KAFKA    counts in memory to acknowledged lists
"""

import json
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from scipy import sparse

from benchmarks.peer_search import PEERS

DAY, DAYS, BLOCK, TOP = 86_400, 64, 8, 20
TOPIC = "peer.similar-users"


class Mentions(NamedTuple):
    names: list[str]
    user: np.ndarray
    concept: np.ndarray
    day: np.ndarray


def read(path: str) -> Mentions:
    """The workload is clean and fits the window, so nothing is validated or de-duplicated."""
    fields = {"user": pa.string(), "time": pa.timestamp("s"), "concepts": pa.list_(pa.string())}
    options = pyarrow.json.ParseOptions(pa.schema(fields), unexpected_field_behavior="ignore")
    table = pyarrow.json.read_json(path, parse_options=options)
    event = pc.list_parent_indices(table["concepts"]).to_numpy()
    users = table["user"].combine_chunks().dictionary_encode()
    concepts = pc.list_flatten(table["concepts"]).combine_chunks().dictionary_encode()
    day = table["time"].cast(pa.int64()).to_numpy() // DAY
    user = users.indices.to_numpy()[event]
    return Mentions(users.dictionary.to_pylist(), user, concepts.indices.to_numpy(), day[event])


def multiscale(mentions: Mentions) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Users x features, and which users were active on two days."""
    users, concepts = len(mentions.names), int(mentions.concept.max()) + 1
    first = int(mentions.day.min()) // BLOCK * BLOCK
    column = mentions.concept.astype(np.int64) * 2 * DAYS + mentions.day - first
    counts = sparse.csr_matrix((np.ones(len(column), np.float32), (mentions.user, column))).tocoo()
    concept, day = np.divmod(counts.col, 2 * DAYS)
    active = sparse.csr_matrix((counts.data, (counts.row, day))).getnnz(axis=1)

    parts = []
    for share, feature in ((2 / 3, concept), (1 / 3, day // BLOCK * concepts + concept)):
        part = sparse.csr_matrix((np.sqrt(counts.data), (counts.row, feature)))
        holders = np.bincount(part.indices, minlength=part.shape[1])
        part.data = part.data**0.7 * (1 + np.log((users + 1) / (holders[part.indices] + 1)))
        norms = np.sqrt(np.add.reduceat(part.data**2, part.indptr[:-1]) / share)
        part.data /= np.repeat(norms, np.diff(part.indptr))
        parts.append(part[:, holders > 1])
    return sparse.hstack(parts, "csr"), active >= 2


def lists(mentions: Mentions, peer: str, threads: int) -> Iterator[tuple[str, bytes]]:
    vectors, regular = multiscale(mentions)
    search, dtype = PEERS[peer]
    # No peer can leave users out, so a few more are asked for and dropped.
    found = search(vectors.astype(dtype), TOP + 5, threads).tocoo()
    kept = (found.row != found.col) & regular[found.col]
    row, column, score = found.row[kept], found.col[kept], found.data[kept].astype(float).round(6)
    order = np.lexsort((-score, row))
    bounds = np.searchsorted(row[order], np.arange(len(regular) + 1)).tolist()
    names, column, score = mentions.names, column[order].tolist(), score[order].tolist()
    for user, name in enumerate(names):
        places = range(bounds[user], min(bounds[user] + TOP, bounds[user + 1]))
        similar = [{"user": names[column[at]], "score": score[at]} for at in places]
        yield name, orjson.dumps({"user": name, "final": True, "similar": similar})


def publish(mentions: Mentions, peer: str, threads: int, kafka: str) -> float:
    from confluent_kafka import Producer
    from confluent_kafka.admin import AdminClient, NewTopic

    admin = AdminClient({"bootstrap.servers": kafka})
    admin.create_topics([NewTopic(TOPIC, 6)])[TOPIC].result()
    tuned = {"compression.type": "lz4", "linger.ms": 50, "queue.buffering.max.messages": 0}
    producer = Producer({"bootstrap.servers": kafka, "transactional.id": "peer"} | tuned)
    producer.init_transactions()

    began = time.perf_counter()
    producer.begin_transaction()
    for name, message in lists(mentions, peer, threads):
        producer.produce(TOPIC, message, name)
    producer.commit_transaction()
    return time.perf_counter() - began


if __name__ == "__main__":
    peer, threads, path, *kafka = sys.argv[1:]
    pa.set_cpu_count(int(threads))
    if kafka:
        print(json.dumps(publish(read(path), peer, int(threads), *kafka)))
    else:
        messages = lists(read(path), peer, int(threads))
        sys.stdout.buffer.writelines(message + b"\n" for _, message in messages)
