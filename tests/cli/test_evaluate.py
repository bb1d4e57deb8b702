import json
import sys
import tomllib

import pytest

from stream.cli import build_app
from stream.errors import StreamError
from stream.settings import Settings
from tests.service import command


def test_json_has_every_similarity_and_method_and_the_plot_both_figures(tmp_path):
    plot = tmp_path / "quality.svg"
    ended = command("evaluate", "--sample", "--recommend", "tag", "--json", "--plot", plot)
    report = json.loads(ended.stdout)
    assert report["users"] == 30
    assert list(report["similar_users"]) == ["multiscale", "f1", "f2", "tfidf"]
    f1, tfidf = report["similar_users"]["f1"], report["similar_users"]["tfidf"]
    interval = f1["vs_tfidf"]["ndcg@10"]
    assert interval["low"] < f1["ndcg@10"] - tfidf["ndcg@10"] < interval["high"]
    assert list(report["items"]) == ["default", "trending", "tfidf"]
    assert {"ndcg@10", "recall@10", "coverage"} <= report["items"]["trending"].keys()
    assert set(report["by_kind"]) == {"topic", "entity", "tag", "item"}
    assert "testing on the last 28 days" in ended.stderr
    assert all(text in plot.read_text() for text in ("By similarity", "By kind", "entity"))


@pytest.mark.long
def test_sweep_ends_with_settings_to_paste():
    shown = command("evaluate", "--sample", "--test-days", 10, "--sweep", "--by-kind").stdout
    for title in ("30 regular users", "Each kind alone", "Recommendations", "earlier split"):
        assert title in shown
    pasted = tomllib.loads(shown.partition("For signal-stream.toml:")[2])
    assert pasted.keys() == {"interval", "intervals", "level"}
    assert Settings(**pasted).level == pasted["level"]


@pytest.mark.parametrize(
    ("name", "said"),
    [("a.txt", "should end in"), ("no/a.png", "does not exist"), ("a.png", r"stream\[plot\]")],
)
def test_plot_that_cannot_be_made_is_refused_before_reading(tmp_path, monkeypatch, name, said):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    arguments = ["evaluate", "absent.jsonl", "--plot", str(tmp_path / name)]
    with pytest.raises(StreamError, match=said):
        build_app("evaluate")(arguments, standalone_mode=False)
