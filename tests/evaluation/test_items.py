import random

import numpy as np
import pytest

from stream.evaluation.clicks import Clicks
from stream.evaluation.items import judge_items
from stream.evaluation.most_read import HALF_LIVES, MostRead
from stream.evaluation.next_click import rank_clicks
from stream.evaluation.report import measure
from stream.evaluation.split import Split
from stream.events.files.read import read_file
from stream.events.times import unix_time
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.recommend.config import RecommendConfig
from stream.pipeline.replay import count
from tests.feeds import DAY, replayed
from tests.pipeline.recommend.newsroom import TODAY, catalogue, click, crowd, story
from tests.shared import event_file

CONFIGS = SimilarityConfig(), RecommendConfig()


def split_at(events, minute, stories=()):
    counted = replayed(events)
    split = Split.choose(counted, TODAY + 60 * minute, 64, 0.25)
    return Split(**vars(split) | {"catalogue": catalogue(stories)})


def test_click_is_scored_by_its_rank_for_each_kind_of_reader_live_and_as_published():
    events = [*crowd("a", 9, 0), *crowd("b", 3, 0), click("old", "a", -60)]
    events += [click("old", "a", 20), click("old", "b", 61), click("new", "b", 62)]
    events += [click("new", "unborn", 63), click("newer", "unborn", 64), click("late", "a", 999)]
    judged = judge_items(split_at(events, 60), *CONFIGS, every=900)
    live, published = judged.next_click["live"], judged.next_click["published"]
    assert [live[group]["clicks"] for group in ("new", "in_session", "returning")] == [2, 1, 1]
    assert live["returning"]["methods"]["default"]["ndcg@10"] == 1
    assert live["in_session"]["methods"]["default"]["hit_rate@10"] == 0
    # "b" is second for both; only the live ranking knows "unborn".
    assert live["new"]["methods"]["default"]["hit_rate@10"] == 1
    frozen = published["new"]["methods"]["trending"]
    assert (frozen["ndcg@10"], frozen["mrr@10"]) == (pytest.approx(0.63093 / 2), 0.25)
    assert frozen["coverage"] == 0.5
    assert (judged.users, judged.foreseeable) == (3, 0.75)


def test_no_later_event_can_reach_a_ranking():
    def clicks(seed, minutes):
        rng = random.Random(seed)
        return [
            click(
                f"u{rng.randrange(40)}", f"s{rng.randrange(50)}", minute, weight=rng.randint(1, 9)
            )
            | {"concepts": [f"tag:{rng.randrange(5)}"]}
            for minute in minutes
            for _ in range(3)
        ]

    def rankings(future):
        stories = [story(f"s{n}", 0, [f"tag:{n % 5}"]) for n in range(50)]
        split = split_at([*clicks(1, range(150)), click("u1", "new", 150), *future], 100, stories)
        found = Clicks.of(split, "item")
        users, items = found.users.to_pylist(), [*found.items.to_pylist(), None]
        return {
            (users[found.user[row]], items[found.item[row]]): [
                [items[item] for item in ranked[click]]
                for mode in modes
                for ranked in (*mode.methods.values(), *mode.most_read)
            ]
            for modes in [rank_clicks(found, split, *CONFIGS, 600)]
            for click, row in enumerate(found.judged)
        }

    # The futures begin in the very second of the last click that is compared.
    alone, followed = rankings([]), rankings(clicks(2, range(150, 200)))
    assert len(alone) > 100
    assert alone == {click: followed[click] for click in alone}


def test_most_read_equals_a_plain_sum_of_faded_reads():
    rng = np.random.default_rng(1)
    item, time = rng.zipf(1.2, 9000) % 3000, np.sort(rng.choice(50_000, 9000, replace=False))
    most_read = MostRead(np.ones(3000, bool))
    for part in np.array_split(np.arange(9000), 30):
        most_read.add(item[part], time[part], np.ones(len(part)))
    for half_life, ranked in zip(HALF_LIVES, most_read.top(np.array([1, 3]), 10), strict=True):
        faded = np.bincount(item, 0.5 ** ((time[-1] - time) / half_life))
        faded[[1, 3]] = 0
        assert ranked.tolist() == np.argsort(-faded)[:10].tolist()


def test_a_few_hours_of_clicks_are_judged_without_any_option():
    events = [click(f"u{n % 50}", f"s{n // 20 + n % 3}", n) for n in range(300)]
    report = measure(Split.choose(replayed(events), None, 64), *CONFIGS, 900)
    assert "testing on the last 1 hour" in report.notes[0]
    assert "Similar users are not judged" in report.notes[-1]
    assert report.items["default"]["ndcg@10"] > 0.3


def test_ranker_beats_most_read_on_real_hashtags():
    counted = count(read_file(event_file("ira_2016")), DAY)
    split = Split.choose(counted, unix_time("2016-12-04"), 64)
    judged = judge_items(split, SimilarityConfig(), RecommendConfig("tag"), 900, most_clicks=1500)
    ranker = judged.next_click["live"]["all"]["methods"]["default"]
    assert ranker["vs_trending"]["ndcg@10"]["low"] > 0
