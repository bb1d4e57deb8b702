"""`run`, `ingest`, `refresh` and `serve`."""

from contextlib import closing
from functools import partial

from stream.cli.options import with_settings
from stream.settings import Settings
from stream.settings.model import SECTIONS


@with_settings(*SECTIONS)
def run(settings: Settings) -> None:
    from stream.roles.access import listen
    from stream.roles.logs import configure_logs
    from stream.roles.process import stop_on_signals
    from stream.roles.startup import prepare
    from stream.roles.supervisor import supervise
    from stream.web.server import serve_on

    configure_logs(settings, "run")
    stop = stop_on_signals()
    with listen(settings, settings.port, "--port") as listener:
        prepare(settings)
        supervise(settings, stop, partial(serve_on, listener, settings))


@with_settings(*SECTIONS)
def ingest(settings: Settings) -> None:
    _one_role("ingest", settings)


@with_settings(*SECTIONS)
def refresh(settings: Settings) -> None:
    _one_role("refresh", settings)


@with_settings(*SECTIONS)
def serve(settings: Settings) -> None:
    """It keeps no state and writes nothing, so any number of copies can run."""
    from stream.roles.access import listen
    from stream.roles.logs import configure_logs
    from stream.store.connection import Store
    from stream.store.format import check_format
    from stream.web.server import serve_on

    configure_logs(settings, "serve")
    with listen(settings, settings.port, "--port") as listener:
        # A wrong address ends the command now; later outages are reported.
        with closing(Store(settings)) as store:
            check_format(store)
        serve_on(listener, settings, [])


def _one_role(name: str, settings: Settings) -> None:
    from stream.roles.logs import configure_logs
    from stream.roles.startup import prepare
    from stream.roles.supervisor import be_role

    configure_logs(settings, name)
    prepare(settings)
    be_role(name, settings)
