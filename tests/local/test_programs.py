import pytest

from stream.errors import StreamError
from stream.local.downloads import JAVA, MIRROR_VARIABLE, REDIS


@pytest.fixture
def on_path(empty_cache, tmp_path, monkeypatch):
    """Puts a script alone on PATH, with a conda mirror that has nothing to fall back on."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv(MIRROR_VARIABLE, (tmp_path / "empty-channel").as_uri())

    def put(program, script):
        path = tmp_path / program.name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    return put


@pytest.mark.parametrize(
    ("program", "script"),
    [
        (JAVA, "echo openjdk 17.0.15 2025-04-15"),
        (JAVA, "echo java 25 2025-09-16 LTS"),
        (REDIS, "echo Redis server v=7.0.15 sha=00000000:0 bits=64"),
    ],
)
def test_new_enough_program_on_path_is_used(on_path, program, script):
    path = on_path(program, script)
    assert program.locate() == path


@pytest.mark.parametrize(
    ("program", "script"),
    [
        (JAVA, "echo openjdk 11.0.22 2024-01-16"),
        (JAVA, "echo Unrecognized option: --version >&2; exit 1"),
        (REDIS, "echo Redis server v=6.2.14 sha=00000000:0 bits=64"),
    ],
)
def test_old_program_on_path_is_passed_over_for_conda_forge(on_path, program, script):
    on_path(program, script)
    with pytest.raises(StreamError, match=r"(?s)Cannot install .* from conda-forge.*PATH"):
        program.locate()
