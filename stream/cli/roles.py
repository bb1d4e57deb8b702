"""`run`, `ingest` and `refresh`."""

from stream.cli.options import with_settings
from stream.roles.logs import configure_logs
from stream.roles.process import stop_on_signals
from stream.roles.startup import prepare
from stream.roles.supervisor import be_role, supervise
from stream.settings import Settings
from stream.settings.model import SECTIONS


@with_settings(*SECTIONS)
def run(settings: Settings) -> None:
    configure_logs(settings, "run")
    stop = stop_on_signals()
    prepare(settings)
    supervise(settings, stop)


@with_settings(*SECTIONS)
def ingest(settings: Settings) -> None:
    _one_role("ingest", settings)


@with_settings(*SECTIONS)
def refresh(settings: Settings) -> None:
    _one_role("refresh", settings)


def _one_role(name: str, settings: Settings) -> None:
    configure_logs(settings, name)
    prepare(settings)
    be_role(name, settings)
