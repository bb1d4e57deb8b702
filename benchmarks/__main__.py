"""signal-stream beside its peers, in one run on one workload: `make bench`."""

import argparse
import json
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import extract, formats, ingest, recommend, search, service, serving
from benchmarks.processes import OURS, wall_seconds
from stream.local.kafka import KafkaServer
from stream.model.threads import usable_cores

PARTS = ("recommend", "search", "replay", "ingest", "service", "formats", "extract")
GIB = 2**30


def show(label: str, figure: str) -> None:
    print(f"  {label:<46}{figure}", flush=True)


def compare_search(file: Path, threads: int) -> str:
    """Returns the fastest peer."""
    result = search.compare(*search.file_counts(file), "multiscale", threads)
    if not result["agree"]:
        sys.exit(f"The scores differ: {result['differences']}")
    print(f"Exact search, index build included, {result['users']:,} users, the same scores")
    for name, seconds in result["seconds"].items():
        show(name, f"{seconds:8.2f} s")
    show("ratio to the fastest peer", f"{result['speedup']:8.1f} x")
    return min(search.PEERS, key=result["seconds"].get)


def compare_replay(file: Path, threads: int, peer: str, folder: Path) -> None:
    ours, theirs = folder / "ours.jsonl", folder / "theirs.jsonl"
    wall_seconds(*OURS, "replay", "--sample", quiet=True)  # compiles
    seconds = wall_seconds(*OURS, "replay", file, "--threads", threads, output=ours)
    peer_seconds = wall_seconds("-m", "benchmarks.peer_lists", peer, threads, file, output=theirs)
    best, peer_best = map(_best_scores, (ours, theirs))
    if sum(abs(best[user] - peer_best[user]) > 1e-4 for user in best) > len(best) / 1000:
        sys.exit("The peer's lists differ from ours.")
    print("File to lists, start-up included")
    show("replay", f"{seconds:8.2f} s")
    show(f"pyarrow, SciPy and {peer}", f"{peer_seconds:8.2f} s")
    show("ratio", f"{peer_seconds / seconds:8.1f} x")


def _best_scores(path: Path) -> dict[str, float]:
    with path.open("rb") as lines:
        messages = map(json.loads, lines)
        return {m["user"]: m["similar"][0]["score"] if m["similar"] else 0 for m in messages}


def compare_ingest(kafka: str, events: int) -> None:
    print("Ingest: events a CPU-second (microseconds an event in the client + in Redis)")
    ours = {"ours": ingest.ours(kafka, events)}
    ours["ours, with sealing"] = ingest.ours(kafka, events, sealing=True)
    peers = {name: ingest.peer(way, kafka, events) for name, way in ingest.PEERS.items()}
    for name, cost in (ours | peers).items():
        split = f"({cost.client / events * 1e6:.1f} + {cost.redis / events * 1e6:.1f})"
        ratios = " and ".join(f"{own.rate / cost.rate:.1f} x" for own in ours.values())
        show(name, f"{cost.rate:8,.0f} {split}" + f"  ours: {ratios}" * (name in peers))


def compare_service(kafka: str, file: Path, threads: int, peer: str | None, *flags: str) -> None:
    with service.service(kafka, "--threads", threads, *flags) as running:
        close = service.close_next(running)
        counts, view = service.bytes_per_component(running)
        url = f"http://127.0.0.1:{running.settings.port}"
        latencies = serving.measure(running.settings, url, file)
        with file.open("rb") as lines:
            during = service.ingest_during_refresh(running, [*map(json.loads, islice(lines, 5000))])
    stages = dict(close.refreshed.stages)
    view_seconds = stages.pop("view", 0)
    print(f"Close to last list acknowledged, {close.refreshed.lists:,} lists")
    show(
        "count the closing events, test the backlog",
        f"{close.seconds - sum(stages.values()):8.2f} s",
    )
    for stage, seconds in stages.items():
        show(stage, f"{seconds:8.2f} s")
    show("in all", f"{close.seconds:8.2f} s")
    if peer:
        seconds = service.peer_close(peer, threads, file, kafka)
        show(f"SciPy, {peer} and confluent-kafka", f"{seconds:8.2f} s")
        show("ratio", f"{seconds / close.seconds:8.1f} x")
    show("afterwards, the serving view", f"{view_seconds:8.2f} s")
    print(f"Memory, {close.refreshed.components:,} components")
    show("summed peak of our processes", f"{close.peak_bytes / GIB:8.2f} GiB")
    show("Redis, a sealed component with names and ids", f"{counts:8.1f} bytes")
    show("Redis, the serving view, a component", f"{view:8.1f} bytes")
    print("HTTP during ingest: median and 99th percentile")
    for route, (_, median, p99, rate) in latencies.items():
        show(f"{route}, beside {rate:,.0f} events a second", f"{median:8.1f} ms {p99:6.1f} ms")
    print("Ingest while a refresh runs")
    for label, figure in during.items():
        show(label, f"{figure:8,.1f}".removesuffix(".0"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--users", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--skew", type=float, default=1.0)
    parser.add_argument("--file", type=Path, help="a workload that has been generated before")
    parser.add_argument("--clicks", type=Path, help="what benchmarks.globo writes, for recommend")
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--alone", action="store_true", help="time the service without its peer")
    options, flags = parser.parse_known_args()
    if "recommend" in options.only:
        if options.clicks:
            recommend.main(options.clicks)
        else:
            print("Recommending is left out: it needs real clicks, from --clicks FILE.")
        if set(options.only) == {"recommend"}:
            return

    with TemporaryDirectory() as scratch:
        folder, threads, peer = Path(scratch), options.threads, "similaripy"
        file = options.file or folder / "events.jsonl"
        if not options.file:
            shape = "--users", options.users, "--seed", options.seed, "--skew", options.skew
            wall_seconds("-m", "benchmarks.workload", *shape, output=file)
        with file.open("rb") as lines:
            events = sum(1 for _ in lines)
        print(f"{events:,} events, {threads} threads", flush=True)

        if "search" in options.only:
            peer = compare_search(file, threads)
        if "replay" in options.only:
            compare_replay(file, threads, peer, folder)
        if "formats" in options.only:
            print("Reading, records a CPU-second")
            for name, rate in formats.measure().items():
                show(name, f"{rate:10,.0f}")
        if "extract" in options.only:
            print("Extracting concepts, on one thread")
            for name, figure in extract.measure().items():
                show(name.replace("_", " "), f"{figure:8.1f}")
        if not {"ingest", "service"} & set(options.only):
            return
        with KafkaServer(folder / "kafka") as kafka:
            seconds = wall_seconds(*OURS, "send", file, "--kafka", kafka.address, quiet=True)
            print(f"send: {seconds:.1f} s, {events / seconds:,.0f} events a second", flush=True)
            if "ingest" in options.only:
                compare_ingest(kafka.address, events)
            if "service" in options.only:
                compare_service(
                    kafka.address, file, threads, None if options.alone else peer, *flags
                )


if __name__ == "__main__":
    main()
