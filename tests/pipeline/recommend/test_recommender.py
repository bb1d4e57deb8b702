import random
import tracemalloc
from operator import itemgetter

import numpy as np
import pytest

from stream.events.digests import item_digest, user_digest
from stream.model.recommend.features import FEATURES
from stream.model.recommend.fitting import PRIOR
from stream.model.recommend.reads import IN_SESSION
from stream.pipeline.compute import compute
from stream.pipeline.erasure import Erasures
from stream.pipeline.neighbours import SimilarityConfig
from stream.pipeline.recommend.config import Filters, RecommendConfig
from stream.pipeline.recommend.item_index import ItemIndex
from tests.pipeline.recommend.newsroom import (
    TODAY,
    WINDOW,
    catalogue,
    click,
    counts,
    crowd,
    offered,
    recommender,
    story,
)


def busy_day(seed=1, size=1500):
    """Repeats, weights, titles and refusals, in the order of time."""
    rng = random.Random(seed)
    return [
        click(
            f"u{rng.randrange(60)}",
            item := f"s{int(n / 20 + rng.expovariate(0.1)):03}",
            n - 1000,
            weight=rng.choice([0, 1, 1, 1, 1, 1, 1, 5]),
            title=f"{item} by {rng.randrange(3)}",
        )
        for n in range(size)
    ]


def answers(recommender):
    users = [recommender.recommend(f"u{n}", Filters()) for n in range(61)]
    return [*users, recommender.trending(Filters()), recommender.related("s070", Filters())]


def assert_alike(found, expected, within):
    for ours, theirs in zip(found, expected, strict=True):
        scores = {entry["item"]: entry.pop("score") for entry in theirs}
        for entry in ours[:5]:
            assert entry.pop("score") == pytest.approx(scores[entry["item"]], abs=within)
            assert entry in theirs


def test_breaking_story_takes_over_from_a_larger_old_one():
    news = recommender([*crowd("morning", 300, 0), *crowd("steady", 20, 240)])
    news.add(counts(crowd("breaking", 40, 300)))
    assert offered(news, "stranger")[0] == "breaking"
    assert news.rising("breaking") > 1 > news.rising("morning")
    assert news.signal("breaking")(3, 3600) == [0, 0, 40]
    assert news.trending(Filters(1))[0]["users"] == 40


def test_click_and_refusal_each_remove_an_item_at_once_and_a_refusal_counts_nothing():
    news = recommender([*crowd("a", 9, 0), *crowd("b", 6, 0), *crowd("c", 3, 0)])
    before = news.trending(Filters())
    news.add(counts([click("ann", "b", 1, weight=0)]))
    assert (offered(news, "ann"), news.trending(Filters())) == (["a", "c"], before)
    news.add(counts([click("ann", "a", 1)]))
    assert offered(news, "ann") == ["c"]


def test_heavier_events_count_for_more_but_one_user_cannot_outweigh_a_crowd():
    events = [click("ann", "a", 0), click("bob", "b", 0, weight=5), *crowd("crowd", 12, 0)]
    events += [click("bot", "spam", 0, weight=1000)] * 9
    assert offered(recommender(events), "stranger") == ["crowd", "spam", "b", "a"]


def test_reader_is_offered_what_others_read_next_over_what_is_most_read():
    events = crowd("front", 60, 10)
    for n in range(15):
        events += [click(f"fan{n}", "part1", 8), click(f"fan{n}", "part2", 10)]
    news = recommender([*events, click("ann", "part1", 11)])
    assert (offered(news, "ann")[0], offered(news, "stranger")[0]) == ("part2", "front")
    related = news.related("part1", Filters())
    assert [(entry["item"], entry["score"] > 0) for entry in related] == [
        ("part2", True),
        ("front", False),
    ]


def test_neighbours_lift_what_they_read_and_are_named():
    news = recommender([*crowd("a", 4, 0.01), *crowd("b", 4, 0)])
    assert offered(news, "ann") == ["a", "b"]
    near = [(f"b-{n}", 0.9) for n in (2, 0, 3, 1)]
    best = news.recommend("ann", Filters(), near)[0]
    assert (best["item"], best["neighbours"], best["shared_by"]) == ("b", 4, ["b-2", "b-0", "b-3"])


def test_unread_story_is_offered_to_those_whom_it_fits():
    events = [one for n in range(80) for one in crowd(f"s{n}", 3, n)]
    events += [{"user": "ann", "time": TODAY, "concepts": ["entity:nasa"]}]
    events += [click("bob", "moon", 0), click("cy", "s1", 0)]
    space = ["entity:nasa"]
    stories = [story("launch", 80, space, title="Lift-off"), story("moon", -9, space)]
    stories += [story("embargoed", 2000, space), story("stranger's", 80, space, extracted=True)]
    news = recommender(events, stories)
    for user in ("ann", "bob"):
        assert "launch" in offered(news, user, limit=5)
        assert not {"embargoed", "stranger's"} & set(offered(news, user, limit=200))
    assert "launch" not in offered(news, "cy")
    assert news.title("launch") == "Lift-off"
    assert [entry["item"] for entry in news.related("moon", Filters(1))] == ["launch"]


def test_filters_apply_before_the_cut():
    events = [one for n in range(700) for one in crowd(f"top{n}", 2, 100)]
    events += [click(f"reader{n}", f"sci{n}", n) for n in range(8)]
    stories = [
        story(f"sci{n}", n, ["section:science"], ["paywall:yes"] * (n % 2)) for n in range(9)
    ]
    news, science = recommender(events, stories), {"having": ["section:science"]}
    assert len(offered(news, "ann", limit=9, **science)) == 9
    free = offered(news, "ann", without=["paywall:yes"], exclude=["sci0", "unknown"], **science)
    assert sorted(free) == ["sci2", "sci4", "sci6", "sci8"]
    assert sorted(offered(news, "ann", max_age=93.5 * 60, **science)) == ["sci7", "sci8"]
    assert offered(news, "ann", having=["section:science", "section:sport"]) == []
    assert len(news.related("top1", Filters(9, **science))) == 9


def test_reader_of_everything_popular_still_gets_a_full_list():
    events = [click(user, f"s{n}", 50) for n in range(600) for user in ("ann", "bob")]
    news = recommender([*events, *(click(f"u{n}", f"rare{n}", 0) for n in range(30))])
    assert len(offered(news, "ann")) == 20


def test_events_added_one_batch_at_a_time_rank_as_those_loaded_at_once():
    events = sorted(
        {(e["user"], e["item"]): e for e in busy_day()}.values(), key=itemgetter("time")
    )
    news = recommender(events[:500])
    for start in range(500, len(events), 37):
        news.add(counts(events[start : start + 37]))
    assert not news.stale
    assert answers(news) == answers(recommender(events))


def test_repeat_adds_to_the_first_read_of_its_interval():
    events, again = [*crowd("a", 3, 0), *crowd("b", 3, 1)], [click("a-0", "a", 2, weight=4)]
    news = recommender(events)
    news.add(counts(again))
    assert news.trending(Filters()) == recommender(events + again).trending(Filters())
    assert news.trending(Filters())[0] | {"score": 0} == {"item": "a", "score": 0, "users": 3}


def test_backfill_out_of_order_asks_for_a_new_state():
    news = recommender(busy_day()[700:])
    news.add(counts(busy_day()[:700]))
    assert news.stale


def test_erasures_reach_every_answer_at_once():
    secret = [
        click("eve", "secret", 499, title="Secret"),
        click("eve", "s070", 499, title="Ad", weight=99),
    ]
    spam = [click("bot", "spam", 499), click("bot", "s071", 499)]
    news = recommender([*busy_day(), *secret, *spam])
    assert news.title("s070") == "Ad"
    hidden = frozenset([user_digest("bot"), item_digest("s072")])
    news.set_erasures(Erasures({user_digest("eve"): WINDOW.end - 1}, hidden))
    news.add(counts([click("eve", "secret", 499), click("bot", "more spam", 499)]))

    assert not news.knows("eve")
    assert [news.related(item, Filters()) for item in ("secret", "spam", "s072")] == [None] * 3
    expected = recommender(busy_day(), erasures=Erasures(hidden=hidden))
    assert_alike(answers(news), answers(expected), 0.005)
    assert "s071" not in offered(news, "bot", limit=200)


def test_withdrawn_item_returns_with_its_next_record():
    news = recommender(crowd("a", 3, 0), [story("a", withdrawn=True)])
    assert offered(news, "ann") == []
    news.set_catalogue(ItemIndex(catalogue([story("a")])))
    assert offered(news, "ann") == ["a"]


def test_changed_catalogue_answers_as_one_given_at_the_start():
    def stories(seed):
        chance = random.Random(seed)
        return [
            story(
                f"s{n:03}",
                chance.random() * 400,
                chance.sample(["section:a", "section:b", "tag:c", "tag:d"], 2),
                [f"paywall:{n % seed}"],
                title=f"Edition {seed}",
                withdrawn=chance.random() < 0.1,
            )
            for n in chance.sample(range(90), 60)
        ]

    def everything(news):
        rails = Filters(200), Filters(200, ["section:a"], ["paywall:0"], max_age=9000)
        related = [news.related(f"s{n:03}", rail) or [] for n in range(90) for rail in rails]
        return [news.trending(rail) for rail in rails], related

    events = [click(f"u{n % 50}", f"s{n % 90:03}", n) for n in range(400)]
    news = recommender(events, stories(2))
    for seed in (3, 4):
        news.set_catalogue(ItemIndex(catalogue(stories(seed))))
        assert everything(news) == everything(recommender(events, stories(seed)))
    news.set_catalogue(ItemIndex(catalogue([])))
    assert everything(news) == everything(recommender(events))


def test_requests_wait_for_a_new_record_and_not_for_the_whole_catalogue():
    class Lock:
        most_bytes = 0

        def __enter__(self):
            tracemalloc.start()

        def __exit__(self, *_):
            self.most_bytes = max(self.most_bytes, tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    archive = [story(f"old{n}", -n, [f"tag:{n % 99}"]) for n in range(50_000)]
    news = recommender(crowd("a", 3, 0), archive, Erasures(hidden=frozenset([item_digest("b")])))
    news.trending(Filters())
    changed = ItemIndex(catalogue([story("new", 1, ["tag:new"]), *archive[1:]]))
    news.set_catalogue(changed, lock := Lock())
    assert 0 < lock.most_bytes < len(archive)
    assert offered(news, "ann", having=["tag:new"]) == ["new"]


def test_published_lists_are_the_answers_to_requests():
    rows, config = counts(busy_day()), SimilarityConfig(top=50, min_active=1)
    made = compute(rows, WINDOW, config, RecommendConfig())
    lists, published = made.lists, made.recommendations
    news, users = recommender(busy_day(), fitted=True), lists.users.to_pylist()
    for row, user in enumerate(users):
        listed = zip(lists.neighbours[row], lists.scores[row], strict=True)
        near = [(users[other], score) for other, score in listed if other >= 0]
        entries = news.recommend(user, Filters(), near)
        items = published.items.take(published.picks.items[row]).to_pylist()
        assert [entry["item"] for entry in entries] == items
        assert [entry["score"] for entry in entries] == published.picks.scores[row].tolist()


def test_fitting_learns_what_the_feed_rewards():
    def weight(follows):
        rng, events = random.Random(1), []
        for n in range(1200):
            first = rng.randrange(30)
            second = first if follows else rng.randrange(30)
            events += [click(f"u{n}", f"a{first}", n), click(f"u{n}", f"b{second}", n + 0.5)]
        weights = recommender(events, fitted=True).ranker.weights[IN_SESSION]
        assert weights[FEATURES.index("vote")] == PRIOR[IN_SESSION, FEATURES.index("vote")]
        return weights[
            np.char.startswith(FEATURES, "next_of_last") | (np.array(FEATURES) == "later_1")
        ].sum()

    assert weight(follows=True) > 1 > 0.5 > weight(follows=False)


def test_fitting_does_not_see_the_concepts_that_came_with_a_click():
    rng = random.Random(1)
    films = [rng.randrange(30) for _ in range(1500)]
    events = [click(f"u{n}", f"f{f}", n - 1000, concepts=[f"tag:{f}"]) for n, f in enumerate(films)]
    stories = [story(f"f{film}", concepts=[f"tag:{film}"]) for film in range(30)]
    weights, match = (
        recommender(events, stories, fitted=True).ranker.weights,
        FEATURES.index("match"),
    )
    assert weights[:, match].tolist() == PRIOR[:, match].tolist()
