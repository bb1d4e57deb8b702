"""signal-stream beside its peers, in one run on one input, as Markdown tables: `make bench`."""

import argparse
import json
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import extract, formats, ingest, recommend, replay, search, service, serving
from benchmarks.peer_lists import PEERS
from benchmarks.processes import OURS, wall_seconds
from stream.local.kafka import KafkaServer
from stream.model.threads import usable_cores
from stream.timeline.progress import Refreshed

OVER_KAFKA = ("ingest", "close", "preview", "service")
PARTS = ("search", "replay", *OVER_KAFKA, "recommend", "formats", "extract")
GIB = 2**30


class Input(NamedTuple):
    file: Path
    events: int
    kind: str  # whether it is real or synthetic

    def __str__(self) -> str:
        return f"{self.events:,} {self.kind}"


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    print(f"\n{title}\n", lines[0], "|---" * len(headings) + "|", *lines[1:], sep="\n", flush=True)


def beside(job: str, ours: float, peer: str, theirs: float) -> list[str]:
    return [job, f"{ours:.2f} s", f"{peer}, {theirs:.2f} s", f"{theirs / ours:.1f}x"]


def ratios(title: str, rows: Iterable[Sequence[str]]) -> None:
    table(title, ["input", "signal-stream", "peer", "ratio"], rows)


def compare_search(given: Input, threads: int) -> str:
    """Returns the fastest of the peers that can make lists."""
    result = search.compare(*search.file_counts(given.file), "multiscale", threads)
    if not result["agree"]:
        sys.exit(f"The scores differ: {result['differences']}")
    peers = dict(result["seconds"])
    ours = peers.pop("ours")
    ratios(
        f"Exact search of {result['users']:,} users, index build included, with the same scores",
        [beside(str(given), ours, *peer) for peer in sorted(peers.items(), key=lambda p: p[1])],
    )
    return min(PEERS.keys() & peers.keys(), key=peers.__getitem__)


def compare_replay(whole: Input, folder: Path, options: argparse.Namespace) -> None:
    """Beside the fastest peer's job. Where they are quick, all are tried."""

    def row(given: Input, peers: Iterable[str]) -> list[str]:
        seconds = replay.compare(given.file, options.threads, peers)
        ours, peer = seconds.pop("ours"), min(seconds, key=seconds.__getitem__)
        return beside(str(given), ours, f"pyarrow, SciPy and {peer}", seconds[peer])

    large = whole.events > replay.FEW_CLICKS
    rows = [row(whole, [options.peer] if large else PEERS)]
    if large and options.clicks:
        for which, lines in replay.small_feeds(whole.file):
            (file := folder / "part.jsonl").write_bytes(b"".join(lines))
            rows.append(row(Input(file, len(lines), f"{whole.kind}, {which}"), PEERS))
    ratios("File to lists, start-up included", rows)


def compare_ingest(kafka: str, given: Input) -> None:
    ours = ingest.ours(kafka, given.events)
    peers = {name: ingest.peer(way, kafka, given.events) for name, way in ingest.PEERS.items()}
    rows = []
    for name, cost in ({"signal-stream": ours} | peers).items():
        parts = [f"{1e6 * part / cost.events:.2f}" if part else "" for part in cost[1:]]
        ratio = f"{ours.rate / cost.rate:.1f}x" if name in peers else ""
        rows.append([name, f"{cost.rate:,.0f}", *parts, ratio])
    headings = ["events a CPU-second", "µs in the client", "in Redis", "in sealing", "ours is"]
    table(f"Ingest of {given}, start-up included", ["", *headings], rows)


def compare_close(close: service.Close, given: Input, peer: str, theirs: float | None) -> None:
    title = f"Close to the last of {close.refreshed.lists:,} lists at a consumer"
    if theirs:
        name = f"SciPy, {peer} and confluent-kafka"
        ratios(title, [beside(str(given), close.seconds, name, theirs)])
    stages = list(close.refreshed.stages.items())
    published = list(close.refreshed.stages).index("publish") + 1
    waiting = close.seconds - sum(seconds for _, seconds in stages[:published])
    rows = [
        *stages[:published],
        ("counting the closing events, noticing the close, consuming", waiting),
        ("**in all**", close.seconds),
        *((f"afterwards: {stage}", seconds) for stage, seconds in stages[published:]),
    ]
    table(f"{title}: {given}", ["stage", "seconds"], [(n, f"{s:.2f}") for n, s in rows])


def compare_preview(preview: Refreshed, close: Refreshed, given: Input) -> None:
    rows = [(stage, preview.stages[stage], seconds) for stage, seconds in close.stages.items()]
    rows.append(("**in all**", sum(preview.stages.values()), sum(close.stages.values())))
    table(
        f"A preview after 1% of users have acted, which changed {preview.lists:,} of "
        f"{preview.users:,} lists: {given}",
        ["stage", "seconds", "at a close"],
        [(stage, f"{own:.2f}", f"{whole:.2f}") for stage, own, whole in rows],
    )


def measure_service(running: service.Service, close: service.Close, given: Input) -> None:
    counts, view = service.bytes_per_component(running)
    rows = [
        ("summed peak of our processes", f"{close.peak_bytes / GIB:.2f} GiB"),
        ("Redis, a sealed component with names and ids", f"{counts:.1f} bytes"),
        ("Redis, the serving view, a component", f"{view:.1f} bytes"),
    ]
    url = f"http://127.0.0.1:{running.settings.port}"
    for route, (_, median, p99, rate) in serving.measure(running.settings, url, given.file).items():
        label = f"`{route}` over HTTP beside {rate:,.0f} events a second: median, 99th percentile"
        rows.append((label, f"{median:.1f} ms, {p99:.1f} ms"))
    with given.file.open("rb") as lines:
        during = service.ingest_during_refresh(running, [*map(json.loads, islice(lines, 5000))])
    for label, figure in during.items():
        rows.append((f"ingest during a refresh: {label}", f"{figure:,.1f}".removesuffix(".0")))
    table(f"The service on {given}, {close.refreshed.components:,} components", ["", ""], rows)


def over_kafka(kafka: str, given: Input, options: argparse.Namespace, flags: list[str]) -> None:
    seconds = wall_seconds(*OURS, "send", given.file, "--kafka", kafka, quiet=True)
    print(f"\n`send`: {seconds:.1f} s, {given.events / seconds:,.0f} events a second", flush=True)
    if "ingest" in options.only:
        compare_ingest(kafka, given)
    if not {"close", "preview", "service"} & set(options.only):
        return
    with service.service(kafka, "--threads", options.threads, *flags) as running:
        close = service.close_next(running)
        if "service" in options.only:
            measure_service(running, close, given)
    if "close" in options.only:
        peer = options.peer, options.threads, given.file, kafka
        theirs = None if options.alone else service.peer_close(*peer)
        compare_close(close, given, options.peer, theirs)
    if "preview" in options.only:
        preview = service.preview_after_few(kafka, given.file, "--threads", options.threads, *flags)
        compare_preview(preview, close.refreshed, given)


def on_events(folder: Path, options: argparse.Namespace, flags: list[str]) -> None:
    file, kind = options.clicks, "real clicks"
    if not options.clicks:
        file, kind = options.file or folder / "events.jsonl", "synthetic events"
        if not options.file:
            shape = "--users", options.users, "--seed", options.seed, "--skew", options.skew
            wall_seconds("-m", "benchmarks.workload", *shape, output=file)
    with file.open("rb") as lines:
        given = Input(file, sum(1 for _ in lines), kind)
    print(f"{given}; {options.threads} threads for everyone", flush=True)

    if "search" in options.only:
        options.peer = compare_search(given, options.threads)
    if "replay" in options.only:
        compare_replay(given, folder, options)
    if set(OVER_KAFKA) & set(options.only):
        with KafkaServer(folder / "kafka") as kafka:
            over_kafka(kafka.address, given, options, flags)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description=__doc__, epilog="Other flags go to `run`."
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--clicks", type=Path, help="real clicks, as benchmarks.globo writes them")
    source.add_argument("--file", type=Path, help="a synthetic workload that was generated before")
    source.add_argument("--users", type=int, default=100_000, help="of a new synthetic workload")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--skew", type=float, default=1.0)
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--peer", choices=PEERS, default="similaripy", help="unless `search` finds the fastest"
    )
    parser.add_argument("--alone", action="store_true", help="time the close without its peer")
    options, flags = parser.parse_known_args()

    if set(options.only) - {"recommend", "formats", "extract"}:
        with TemporaryDirectory() as folder:
            on_events(Path(folder), options, flags)
    if "recommend" in options.only:
        print()
        if options.clicks:
            recommend.main(options.clicks)
        else:
            print("Recommending is left out: it needs real clicks, from --clicks FILE.")
    if "formats" in options.only:
        rates = [(name, f"{rate:,.0f}") for name, rate in formats.measure().items()]
        table("Reading synthetic files", ["format", "records a CPU-second"], rates)
    if "extract" in options.only:
        figures = [(n.replace("_", " "), f"{one:.1f}") for n, one in extract.measure().items()]
        table("Extracting concepts, on one thread", ["", ""], figures)


if __name__ == "__main__":
    main()
