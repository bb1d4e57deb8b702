import pytest

from stream.local.downloads import cache_root


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert cache_root().is_relative_to(tmp_path)
    return cache_root()
