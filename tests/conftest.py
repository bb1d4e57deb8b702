import gc
import os
import uuid

import pytest
from hypothesis import settings as hypothesis_settings

from stream.live.models import warm_up
from stream.local.servers import local_servers
from stream.roles.refresh.compute import open_backend
from stream.settings import Settings
from tests.service import Service

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# The tests' brokers live too briefly to gain from Java's optimising compiler, which is costly.
os.environ.setdefault("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1")


def pytest_xdist_setupnodes():
    """Compile the kernels once. Workers that all did so would time out in their first tests."""
    with open_backend(Settings(ray=None)):
        warm_up()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A worker takes whole files, but one takes all tests of the site, which is costly to keep up.

    Those come first, so that the others do not end long before them.
    """

    def group(item):
        file = item.nodeid.partition("::")[0]
        return "site" if file.startswith("tests/web/") and "site" in item.fixturenames else file

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))
    items.sort(key=lambda item: group(item) != "site")


def pytest_collection_finish():
    # Each full collection would stall the roles' threads to scan all that has been imported.
    gc.freeze()


@pytest.fixture(autouse=True)
def _no_settings_from_the_shell(monkeypatch):
    for name in [name for name in os.environ if name.startswith("STREAM_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def servers():
    """A real Kafka and Redis that tests share, each test under a name of its own."""
    with local_servers() as running:
        yield running


@pytest.fixture
def make_service(servers):
    """Makes services that are not running yet, on the shared servers unless told otherwise."""
    made = []

    def make(**overrides):
        places = {"kafka": servers.kafka.address, "redis": servers.redis.url}
        made.append(Service(**{"name": f"t{uuid.uuid4().hex[:8]}"} | places | overrides))
        return made[-1]

    yield make
    for service in made:
        service.close()


@pytest.fixture
def service(make_service):
    return make_service()
