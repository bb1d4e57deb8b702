"""Every setting as a flag, generated from the one model."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from stream.errors import StreamError
from stream.events.times import UndecidedDateError, unix_time
from stream.settings import Settings, load_settings
from stream.settings.model import SECTIONS
from stream.settings.sources import DEFAULT_FILE, flag
from stream.settings.values import Section

Command = Callable[..., None]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_FLAGS = {name: section for section in SECTIONS for name in section.model_fields if flag(name)}


def with_settings(*shown: type[Section]) -> Callable[[Command], Command]:
    """Give a command's first parameter the settings.

    Every flag is accepted, so that one set of flags serves all commands; the help has `shown`.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(config: Path | None, **arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in _FLAGS}
            given = {name: value for name, value in flags.items() if value is not None}
            command(load_settings(given, config), **arguments)

        _, *own = inspect.signature(command).parameters.values()
        config = typer.Option(
            envvar="STREAM_CONFIG", help=f"A TOML file of settings; else {DEFAULT_FILE} if present."
        )
        parameters = [*own, _keyword("config", Annotated[Path | None, config])]
        parameters += [_option(name, part, part in shown) for name, part in _FLAGS.items()]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _option(name: str, section: type[Section], shown: bool) -> inspect.Parameter:
    field, named = Settings.model_fields[name], str(flag(name))
    switch = field.annotation is bool
    default = {True: "on", False: "off"}[field.default] if switch else field.default
    option = typer.Option(
        f"{named}/--no-{named[2:]}" if switch else named,
        help=field.description,
        metavar=None if switch else "VALUE",
        show_default=str(default) if default else False,
        rich_help_panel=section.__name__,
        hidden=not shown,
    )
    # Values stay text here, so that the model's messages serve flags, variables and files alike.
    kind: Any = bool if switch else list[str] if get_origin(field.annotation) is tuple else str
    return _keyword(name, Annotated[kind | None, option])


def _keyword(name: str, annotation: object) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=None, annotation=annotation)


def parse_time(flag: str, written: str) -> float:
    try:
        time = unix_time(written, "any")
    except UndecidedDateError:
        raise StreamError(f"{flag}: write the year first, as in 2025-01-31T09:30:00Z.") from None
    except ValueError as error:
        raise StreamError(f"{flag}: {error}.") from None
    if time < 0:
        raise StreamError(f"{flag}: before 1970.")
    return time
