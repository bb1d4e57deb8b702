import random
from functools import cache, partial

import pytest

from stream.errors import StreamError
from stream.evaluation.protocol import Protocol
from stream.evaluation.report import measure
from stream.evaluation.split import Split
from stream.events.files.read import read_file
from stream.events.times import unix_time
from stream.model.similarities import SIMILARITIES
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.recommend.config import RecommendConfig
from stream.pipeline.replay import count
from tests.feeds import DAY, START, event, replayed
from tests.shared import event_file


def split_at(events, day, test_days=28):
    return Split.choose(replayed(events), None if day is None else START + day * DAY, 64, test_days)


def report(events, day, **options):
    return measure(split_at(events, day), SimilarityConfig(), RecommendConfig(), 900, **options)


def circles(days, circle_of=lambda user, day: user % 4, users=44):
    """Circles of eleven with a tag each, and a mood that says nothing."""
    rng = random.Random(1)
    return [
        event(f"u{user}", day, f"tag:{circle_of(user, day)}", f"mood:{rng.randrange(300)}")
        for day in days
        for user in range(users)
    ]


@pytest.mark.parametrize(
    ("name", "day", "users", "expected"),
    [
        ("ira_2015", "2015-12-04", 224, [0.446, 0.397, 0.422, 0.437]),
        ("ira_2016", "2016-12-04", 239, [0.664, 0.640, 0.632, 0.652]),
        ("movietweetings_100k", "2013-05-03", 1455, [0.046, 0.026, 0.028, 0.043]),
        ("stocknet", "2015-08-04", 124, [0.509, 0.449, 0.362, 0.503]),
    ],
)
def test_protocol_reproduces_the_reference_table(name, day, users, expected):
    split = Split.choose(count(read_file(event_file(name)), DAY), unix_time(day), 64)
    protocol = Protocol.prepare(split, SimilarityConfig())
    assert len(protocol.truth.judged) == users
    found = [
        protocol.ndcg(SimilarityConfig(similarity))[:, 2].mean() for similarity in SIMILARITIES
    ]
    assert found == pytest.approx(expected, abs=0.003)


def test_lasting_circles_score_one_and_only_their_kind_does():
    result = report(circles(range(0, 40, 2)), 20, by_kind=True)
    assert result.users == 44
    assert result.similar_users["multiscale"]["ndcg@10"] == 1
    assert result.by_kind["tag"]["ndcg@10"] == 1
    assert result.by_kind["mood"]["ndcg@10"] < 0.6
    assert result.all_users["similar_users"]["tfidf"]["coverage"] == 1


def test_training_never_sees_the_test_period():
    reshuffled = circles(range(40), lambda user, day: user % 4 if day < 10 else f"new{user // 11}")
    assert report(reshuffled, 10).similar_users["tfidf"]["ndcg@10"] < 0.5


def test_protocol_keeps_regular_users_and_the_other_report_everyone():
    def visitor(name, before, after):
        return [event(name, 1, "tag:0", weight=before), event(name, 21, "tag:0", weight=after)]

    events = circles(range(0, 40, 2)) + visitor("in", 10, 5) + visitor("a", 9, 5)
    events += [*visitor("b", 10, 4), event("b", 21, item="x"), event("alone", 2, "tag:own")]
    result = report([*events, event("newcomer", 22, "tag:0")], 20)
    assert (result.users, result.all_users["users"]) == (45, 47)
    assert result.all_users["similar_users"]["tfidf"]["coverage"] == pytest.approx(
        47 / 48, abs=1e-6
    )


def test_churn_is_the_part_of_the_entries_that_are_new_since_the_day_before():
    events = [event(user, day, "tag:a", weight=10) for user in "abc" for day in (0, 5)]
    churn = report([*events, event("d", 4, "tag:a")], 5).all_users["similar_users"]["tfidf"][
        "churn"
    ]
    assert churn == pytest.approx(1 / 3, abs=1e-6)


def test_click_stream_is_compared_by_its_items():
    events = [event(f"u{u}", day, item=f"{u % 4}-{day}") for u in range(44) for day in range(20)]
    result = report(events, 12)
    assert result.similar_users["multiscale"]["ndcg@10"] == 1
    assert result.items["default"]["ndcg@10"] == 0
    assert "0.0% are on an item that someone had read before" in result.notes[-1]


def test_sweep_finds_a_shorter_window_where_old_interests_mislead():
    def circle_of(user, day):
        return f"old{user // 11}" if day < 48 else user % 4

    events = circles(range(0, 92, 2), circle_of)
    counted_by = cache(partial(replayed, events))
    split = Split.choose(counted_by(DAY), START + 76 * DAY, 64, test_days=14)
    sweep = measure(split, SimilarityConfig(), RecommendConfig(), 900, sweep_with=counted_by).sweep
    assert sweep.chosen_at == "2025-03-04T00:00:00Z"
    assert sweep.winner["interval"] * sweep.winner["intervals"] == 16 * DAY
    assert sweep.later["winner"]["vs_current"]["ndcg@10"]["low"] > 0
    assert len({choice["interval"] for choice in sweep.tried}) == 4


def test_default_split_is_28_days_before_the_end_whatever_the_strays():
    split = split_at([*circles(range(40)), event("stray", 400, "tag:0")], None)
    assert split.notes[0] == "No --split: testing on the last 28 days, from 2025-01-13T00:00:00Z."


@pytest.mark.parametrize(
    ("events", "day", "message"),
    [
        (circles(range(9)), None, "span 8 days.*none to train on"),
        (circles(range(9)), 0, "no events to train on"),
        (circles(range(9)), 9, "no events to test on"),
        (circles(range(9)), 4, r"10 mentions .*\(found: 0\)"),
        (circles(range(9)), 7, r"\(found: 44\) who also have 5 .*\(found: 0\)"),
        ([event(u, day, u, weight=10) for u in "ab" for day in (0, 1)], 1, "nothing to predict"),
    ],
)
def test_too_little_data_is_told_what_is_missing(events, day, message):
    with pytest.raises(StreamError, match=message):
        report(events, day)


def test_sweep_says_that_it_needs_an_earlier_split():
    events = circles(range(20))
    with pytest.raises(StreamError, match="--sweep chooses on a split 28 days earlier"):
        report(events, 10, sweep_with=partial(replayed, events))
