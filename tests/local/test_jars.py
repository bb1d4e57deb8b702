import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from stream.errors import StreamError
from stream.local.kafka import CHECKSUMS, MIRROR_VARIABLE, kafka_jars


@pytest.fixture(scope="module")
def real_jars():
    return kafka_jars()


@pytest.fixture
def mirror(real_jars, empty_cache, tmp_path, monkeypatch):
    """The files of a Maven repository on loopback, which downloads are pointed at."""
    root, jars = tmp_path / "mirror", []
    for coordinate in CHECKSUMS:
        group, name, version = coordinate.split(":")
        jar = root.joinpath(*group.split("."), name, version, f"{name}-{version}.jar")
        jar.parent.mkdir(parents=True)
        jars.append(shutil.copy(real_jars / jar.name, jar))
    handler = partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv(MIRROR_VARIABLE, f"http://127.0.0.1:{server.server_port}/")
        yield jars
        server.shutdown()


def test_jars_come_from_the_mirror_once(mirror):
    folder = kafka_jars()
    assert {jar.name for jar in folder.glob("*.jar")} == {jar.name for jar in mirror}
    mirror[0].unlink()
    assert kafka_jars() == folder


def test_altered_jar_is_refused_and_not_kept(mirror):
    jar = mirror[1]
    original = jar.read_bytes()
    jar.write_bytes(original[:-1])
    with pytest.raises(StreamError, match="wrong SHA-256"):
        kafka_jars()
    jar.write_bytes(original)
    assert (kafka_jars() / jar.name).read_bytes() == original


def test_missing_jar_names_the_way_out(mirror):
    mirror[0].unlink()
    with pytest.raises(StreamError, match=f"Cannot download .*{MIRROR_VARIABLE}"):
        kafka_jars()
