"""The signal-stream command.

A command imports what does its work only when it runs, so that its help comes at once.
"""

import os
import sys
from importlib import import_module

import typer

from stream.errors import StreamError
from stream.runtime import collect_by_the_clock

# By panel of the help: each command's module, and its line of help.
COMMANDS = {
    "Try it": {
        "demo": ("demo", "Start local servers, play a feed through them and show the lists."),
        "replay": ("replay", "Print the lists for a file of events, with no servers."),
        "evaluate": ("evaluate", "Measure the quality of lists and recommendations on a file."),
        "local": ("demo", "Start a real Kafka and Redis on loopback, until stopped."),
    },
    "Run it": {
        "run": ("run", "Run every role as supervised processes, and create missing topics."),
        "ingest": (
            "run",
            "Count events from Kafka in Redis. Any number of copies share the work.",
        ),
        "refresh": ("run", "Publish lists as intervals close. One copy leads; others stand by."),
        "serve": ("run", "Serve the dashboard, the HTTP API and the metrics."),
        "enrich": ("run", "Turn posts into events, with concepts from the articles they link."),
        "feed": ("run", "Follow a platform's public stream into Kafka."),
        "send": ("run", "Write a file's events to the events topic, keyed by user."),
    },
    "Consume it": {
        "tail": ("consume", "Print lists as they are published."),
        "schema": ("consume", "Print the JSON Schema of each topic."),
    },
    "Operate it": {
        "status": ("status", "Show what is wrong, the lag, the next close and the last refresh."),
        "check": ("operate", "Name each missing topic, permission or unsafe server setting."),
        "dead-letters": ("operate", "List the records that were refused, or send them again."),
        "forget": ("operate", "Erase a user's counts, and take the user out of every list."),
        "hide": ("operate", "Keep a user or an item out of every list."),
        "show": ("operate", "Let a hidden user or item back in."),
        "reset": ("operate", "Delete the counts and the lists, to start again from the topic."),
    },
}
_WITHOUT_PANDAS = ("replay", "evaluate", "send", "ingest")


class _NoPandas:
    """Arrow imports pandas wherever it is installed, which is a fifth of a small replay's time."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("This command does without pandas.", name=name)


def build_app(chosen: str | None) -> typer.Typer:
    """The application, with only the `chosen` command imported so that start-up stays quick."""
    app = typer.Typer(
        help="Similar-user lists from a stream of events, on the bag-of-signals model.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for panel, commands in COMMANDS.items():
        for name, (module, summary) in commands.items():
            function, text = _not_chosen, summary
            if name == chosen:
                function = getattr(import_module(f"stream.cli.{module}"), name.replace("-", "_"))
                text = f"{summary}\n\n{function.__doc__ or ''}"
            app.command(name, help=text, rich_help_panel=panel)(function)
    app.callback()(_top)
    return app


def _not_chosen() -> None:
    """Stands for a command in the top-level help."""


def _print_version(wanted: bool) -> None:
    if wanted:
        print(import_module("importlib.metadata").version("signal-stream"))
        raise typer.Exit


def _top(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print it."),
) -> None:
    pass


def main() -> None:
    collect_by_the_clock()
    # No matrix here is large, and OpenBLAS's threads spin for a while as each process starts.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    chosen = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    if chosen in _WITHOUT_PANDAS:
        sys.meta_path.insert(0, _NoPandas())
    try:
        build_app(chosen)(prog_name="signal-stream")
    except StreamError as error:
        from stream.cli.terminal import printable

        # A message may quote a file's name or its first line.
        sys.exit("\n".join(map(printable, f"error: {error}".split("\n"))))
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python's last flush must not complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
