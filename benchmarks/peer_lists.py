"""The same lists, without `because`, as one would put them together from the usual libraries.

python -m benchmarks.peer_lists PEER THREADS FILE          file to lists on standard output
python -m benchmarks.peer_lists PEER THREADS FILE KAFKA    counts in memory to lists on a topic
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from scipy import sparse

DAY, DAYS, BLOCK, TOP = 86_400, 64, 8, 20
TOPIC = "peer.similar-users"


def with_similaripy(users, candidates, keep, threads):
    from similaripy import dot_product

    return dot_product(users, candidates, k=keep, verbose=False, num_threads=threads)


def with_sparse_dot_topn(users, candidates, keep, threads):
    from sparse_dot_topn import sp_matmul_topn

    return sp_matmul_topn(users, candidates, top_n=keep, n_threads=threads)


# implicit is not here, as it cannot search among only the users who may be listed.
PEERS = {"similaripy": with_similaripy, "sparse_dot_topn": with_sparse_dot_topn}


class Counts(NamedTuple):
    """A row for each user, concept and day."""

    names: list[str]
    user: np.ndarray
    concept: np.ndarray
    day: np.ndarray  # from the start of a block
    count: np.ndarray


def read(path: str) -> Counts:
    """Clicks or the workload. Both are clean and fit the window, so nothing is checked."""
    with Path(path).open("rb") as lines:
        clicks = "item" in orjson.loads(next(lines))
    fields = {"time": pa.timestamp("s"), "concepts": pa.list_(pa.string())}
    if clicks:
        fields = {"time": pa.int64(), "item": pa.string()}
    schema = pa.schema(fields | {"user": pa.string()})
    options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore")
    table = pyarrow.json.read_json(path, parse_options=options)
    users = table["user"].combine_chunks().dictionary_encode()
    user, moment = users.indices.to_numpy(), table["time"].cast(pa.int64()).to_numpy()
    if clicks:
        names, day = table["item"], moment // (1000 * DAY)
    else:
        event = pc.list_parent_indices(table["concepts"]).to_numpy()
        names, user, day = pc.list_flatten(table["concepts"]), user[event], moment[event] // DAY
    concept = names.combine_chunks().dictionary_encode().indices.to_numpy()
    column = concept.astype(np.int64) * 2 * DAYS + day - day.min() // BLOCK * BLOCK
    counts = sparse.csr_matrix((np.ones(len(column), np.float32), (user, column))).tocoo()
    names = users.dictionary.to_pylist()
    return Counts(names, counts.row, *np.divmod(counts.col, 2 * DAYS), counts.data)


def multiscale(counts: Counts) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Users x features, and the users who may be listed."""
    names, user, concept, day, count = counts
    users, concepts = len(names), int(concept.max()) + 1
    active = sparse.csr_matrix((count, (user, day)))
    least_active = 2 if np.count_nonzero(active.getnnz(axis=0)) >= 8 else 1

    parts = []
    for share, feature in ((2 / 3, concept), (1 / 3, day // BLOCK * concepts + concept)):
        part = sparse.csr_matrix((np.sqrt(count), (user, feature)))
        holders = np.bincount(part.indices, minlength=part.shape[1])
        part.data = part.data**0.7 * (1 + np.log((users + 1) / (holders[part.indices] + 1)))
        norms = np.sqrt(np.add.reduceat(part.data**2, part.indptr[:-1]) / share)
        part.data /= np.repeat(norms, np.diff(part.indptr))
        parts.append(part[:, holders > 1])
    listable = np.flatnonzero(active.getnnz(axis=1) >= least_active)
    return sparse.hstack(parts, "csr", np.float32), listable


def lists(counts: Counts, peer: str, threads: int) -> Iterator[tuple[str, bytes]]:
    vectors, listable = multiscale(counts)
    # No peer can leave out the user, so one more is asked for.
    found = PEERS[peer](vectors, vectors[listable].T.tocsr(), TOP + 1, threads).tocoo()
    column = listable[found.col]
    kept = (found.row != column) & (found.data > 0)
    row, column, score = found.row[kept], column[kept], found.data[kept].astype(float).round(6)
    order = np.argsort(2.0 * row - score)  # no score is above 1
    names = counts.names
    bounds = np.searchsorted(row[order], np.arange(len(names) + 1)).tolist()
    column, score = column[order].tolist(), score[order].tolist()
    for user, name in enumerate(names):
        places = range(bounds[user], min(bounds[user] + TOP, bounds[user + 1]))
        similar = [{"user": names[column[at]], "score": score[at]} for at in places]
        yield name, orjson.dumps({"user": name, "final": True, "similar": similar})


def publish(counts: Counts, peer: str, threads: int, kafka: str) -> None:
    """Warm up, print the number of users, and start at a line on standard input."""
    from confluent_kafka import Producer
    from confluent_kafka.admin import AdminClient, NewTopic

    admin = AdminClient({"bootstrap.servers": kafka})
    admin.create_topics([NewTopic(TOPIC, 6)])[TOPIC].result()
    tuned = {"compression.type": "lz4", "linger.ms": 50, "queue.buffering.max.messages": 0}
    producer = Producer({"bootstrap.servers": kafka, "transactional.id": "peer"} | tuned)
    producer.init_transactions()

    def send(some: Counts) -> None:
        producer.begin_transaction()
        for name, message in lists(some, peer, threads):
            producer.produce(TOPIC, message, name)
        producer.commit_transaction()

    few = counts.user < 2000
    send(Counts(counts.names[:2000], *(column[few] for column in counts[1:])))
    time.sleep(1)  # for the commit's markers, or a consumer would take these lists for new ones
    print(len(counts.names), flush=True)
    sys.stdin.readline()
    send(counts)


if __name__ == "__main__":
    peer, threads, path, *kafka = sys.argv[1:]
    pa.set_cpu_count(int(threads))
    if kafka:
        publish(read(path), peer, int(threads), *kafka)
    else:
        messages = lists(read(path), peer, int(threads))
        sys.stdout.buffer.writelines(message + b"\n" for _, message in messages)
