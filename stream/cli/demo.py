"""`demo` and `local`: trying the service on throwaway servers."""

import logging
import signal
from contextlib import ExitStack
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from stream.cli.inputs import Files, read_chunks
from stream.cli.options import AsJson, with_settings
from stream.cli.terminal import err, out, print_json
from stream.errors import StreamError
from stream.runtime import wait_for_stop
from stream.settings import Settings
from stream.settings.sections import Feeding, Model, Reading

if TYPE_CHECKING:
    from stream.local.demo import Demo


@with_settings(Model, Reading, Feeding)
def demo(
    settings: Settings,
    files: Files = None,
    keep: Annotated[
        bool | None,
        typer.Option(
            help="Keep running after the feed, until Ctrl-C.", show_default="on a terminal"
        ),
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Follow Bluesky's public posts, in one-minute intervals.")
    ] = False,
) -> None:
    """With no file it plays a small simulated news feed."""
    from stream.cli.output.demo import live_settings, play_file, play_live, play_sample
    from stream.local.demo import running_demo
    from stream.monitoring.logs import configure_logs

    if live and files:
        raise StreamError("--live follows Bluesky and takes no file. Give one or the other.")
    keep = out.is_terminal if keep is None else keep
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    configure_logs(settings, "demo", logging.WARNING)
    chunks = read_chunks(files, settings.read_options) if files else iter(())
    # A file that cannot be read should not cost a download and a broker's start-up.
    first = [next(chunks)] if files else []
    try:
        with ExitStack() as stack:
            err.print("Starting Kafka, Redis and the service. The first start takes longest.")
            running = stack.enter_context(
                running_demo(live_settings(settings) if live else settings)
            )
            err.print(f"The dashboard is at {running.dashboard}")
            if live:
                play_live(running, keep=keep)
            elif files:
                play_file(running, chain(first, chunks))
            else:
                play_sample(running)
            if keep:
                _stay(running)
    except KeyboardInterrupt:
        err.print("Stopped. Nothing is left running.")


def _stay(running: Demo) -> None:
    settings = running.settings
    err.print(
        f"The dashboard is at {running.dashboard}\n"
        "Still running; Ctrl-C stops it. In another shell, try:\n"
        f"  export STREAM_KAFKA={settings.kafka} STREAM_REDIS={settings.redis.get_secret_value()}\n"
        "  signal-stream status"
    )
    wait_for_stop()


def local(as_json: AsJson = False) -> None:
    """Prints their addresses as one line of JSON when they are ready. Their data is thrown away."""
    from stream.local.servers import local_servers

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with local_servers() as servers:
            print_json({"kafka": servers.kafka.address, "redis": servers.redis.url})
            if not as_json:
                err.print(
                    "Ready; Ctrl-C stops them. In another shell:\n"
                    f"  export STREAM_KAFKA={servers.kafka.address}"
                    f" STREAM_REDIS={servers.redis.url}"
                )
            wait_for_stop()
    except KeyboardInterrupt:
        return
