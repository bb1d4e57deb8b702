import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from stream.errors import StreamError
from stream.local.downloads import cached


def test_interrupted_download_is_redone_from_nothing(empty_cache):
    def interrupted(folder, progress):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("thing", interrupted)
    folder = cached("thing", lambda folder, progress: (folder / "whole").touch())
    assert (folder / "whole").exists()
    assert not (folder / "half").exists()


def test_callers_at_the_same_time_share_one_download(empty_cache):
    downloads = []

    def slow(folder, progress):
        downloads.append(folder)
        time.sleep(0.2)
        (folder / "file").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda _: (cached("thing", slow) / "file").read_text(), range(4)))
    assert texts == ["whole"] * 4
    assert len(downloads) == 1


def test_progress_goes_to_standard_error(empty_cache, capsys):
    cached("thing", lambda folder, progress: progress.add_task("Fetching"))
    printed = capsys.readouterr()
    assert "Fetching" in printed.err
    assert printed.out == ""


def test_unusable_cache_names_the_way_out(empty_cache):
    empty_cache.parent.write_text("a file where the folder should be")
    with pytest.raises(StreamError, match="XDG_CACHE_HOME"):
        cached("thing", lambda folder, progress: None)
