"""`check`: whether the servers are fit for the service."""

import typer
from rich.text import Text

from stream.cli.options import AsJson, with_settings
from stream.cli.terminal import out, plain, print_json
from stream.settings import Settings
from stream.settings.service import Servers

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@with_settings(Servers)
def check(settings: Settings, as_json: AsJson = False) -> None:
    """Changes nothing. Exits with 1 if something would stop the service."""
    from stream.roles.checks import run_checks

    findings = run_checks(settings)
    passed = all(finding.level != "error" for finding in findings)
    if as_json:
        print_json({"ok": passed, "findings": [finding._asdict() for finding in findings]})
    else:
        for level, message in findings:
            out.print(Text.assemble((f"{level:<8}", _COLOURS[level]), plain(message)))
    raise typer.Exit(0 if passed else 1)
