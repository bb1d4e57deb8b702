import json

import pytest

from tests.feeds import event
from tests.service import command

# The check values of the model: four days, level 1.
SIGNALS = {
    "ann": {"a": [2, 1, 0, 0], "b": [0, 0, 1, 0]},
    "bob": {"a": [1, 0, 0, 0], "c": [0, 1, 0, 3]},
    "cy": {"a": [0, 0, 0, 4], "b": [0, 0, 0, 1]},
}
EVENTS = [
    event(user, day, concept, weight=count)
    for user, signals in SIGNALS.items()
    for concept, signal in signals.items()
    for day, count in enumerate(signal)
    if count
]
SMALL = ("--intervals", 4, "--level", 1)
TERMINAL = {"FORCE_COLOR": "1", "COLUMNS": "120"}


@pytest.fixture
def replay(tmp_path):
    def run(events, *arguments, **options):
        file = tmp_path / "events.jsonl"
        file.write_text("".join(json.dumps(record) + "\n" for record in events))
        return command("replay", file, *arguments, **options)

    return run


def messages(ended):
    assert ended.returncode == 0, ended.stderr
    return {message["user"]: message for message in map(json.loads, ended.stdout.splitlines())}


def test_prints_each_users_list_and_names_rows_left_out(replay):
    ended = replay([*EVENTS, {"user": "bad"}, event("stray", 300, "a")], *SMALL)
    lists = messages(ended)
    assert list(lists) == ["ann", "bob", "cy"]
    assert lists["ann"] == {
        "user": "ann",
        "window_start": "2025-01-01T00:00:00Z",
        "window_end": "2025-01-05T00:00:00Z",
        "final": True,
        "revision": 0,
        "similarity": "multiscale",
        "similar": [
            {"user": "cy", "score": 0.665343, "because": ["a", "b"]},
            {"user": "bob", "score": 0.227732, "because": ["a"]},
        ],
    }
    assert "line 9: time" in ended.stderr
    assert "line 10: dated long after" in ended.stderr


def test_until_and_user_choose_the_window_and_the_list(replay):
    ended = replay(EVENTS, "--until", "2025-01-03T09:00:00Z", "--user", "bob")
    [bob] = messages(ended).values()
    assert bob["window_end"] == "2025-01-03T00:00:00Z"
    assert [entry["user"] for entry in bob["similar"]] == ["ann"]
    assert "--until is inside an interval" in ended.stderr


def test_items_are_recommended_with_titles_and_without_hidden_ones(replay):
    shares = [event("cy", 3, item="Story", title="Big News"), event("cy", 3, item="ad")]
    hide = {"control": "hide", "item": "ad", "time": "2025-01-01T00:00:00Z"}
    offered = messages(replay([*EVENTS, *shares, hide], "--items", "--name-sharers"))
    [entry] = offered["ann"]["items"]
    assert entry.pop("score") > 0
    assert entry == {"item": "Story", "title": "Big News", "neighbours": 1, "shared_by": ["cy"]}
    assert offered["cy"]["items"] == []


@pytest.mark.parametrize("arguments", [[], ["--items"]])
def test_terminal_gets_a_table_in_which_names_stay_text(replay, arguments):
    name = "[red]x\x1b[2J"
    shown = replay([*EVENTS, event(name, 3, "a", item=name)], *arguments, env=TERMINAL).stdout
    assert ("recommended" if arguments else "most similar") in shown
    assert "[red]x\\x1b[2J" in shown
    assert "\x1b[2J" not in shown


def test_empty_window_says_where_the_events_are(replay):
    ended = replay(EVENTS, "--until", "2024-01-01")
    assert messages(ended) == {}
    assert "from 2025-01-01T00:00:00Z to 2025-01-04T00:00:00Z" in ended.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--items"], "another kind with --recommend"),
        (["--user", "zed"], "'zed' is not in the window"),
    ],
)
def test_mistakes_are_explained(replay, arguments, said):
    ended = replay(EVENTS, *arguments)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert said in ended.stderr
    assert "Traceback" not in ended.stderr
