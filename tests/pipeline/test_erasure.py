"""What a control takes out of the outputs, from records to messages, with no servers."""

import json
from dataclasses import replace

import pyarrow as pa
import pytest

from stream.events.digests import user_digest
from stream.pipeline.backend import InProcess
from stream.pipeline.compute import run_stages
from stream.pipeline.erasure import Erasures
from stream.pipeline.interests import Interests, Page, compare, profile
from stream.pipeline.messages.changes import item_digests, list_digests
from stream.pipeline.messages.layouts import item_messages, list_messages
from stream.pipeline.tasks import Job
from stream.settings import Settings
from stream.timeline.window import Window
from tests.feeds import DAY, FIRST_DAY, at, event, replayed

WINDOW = Window(FIRST_DAY + 4, 8, DAY)
TALK = [event(user, 1, "tag:ai", "mention:Zed", "mention:zed_news") for user in ("ann", "bob")]
ZED = event("Zed", 1, "tag:other", handle="Zed_News")


def control(action, day=2, **about):
    return {"control": action, "time": at(day)} | (about or {"user": "Zed"})


def outputs(records, erasures=None, **values):
    counted, settings = replayed(records), Settings(**values)
    configs = settings.similarity_config, settings.recommend_config
    job = Job(WINDOW, *configs, erasures or counted.erasures, 1)
    return run_stages(InProcess(1), job, [lambda: counted.counts], {})


def reasons(made):
    (_, values), *_ = list_messages(made.lists[0], WINDOW).render()
    return {c for value in values for e in json.loads(value)["similar"] for c in e["because"]}


def interests(records, user):
    counted = replayed([record for record in records if record.get("user") in (user, "Zed", None)])
    own = replayed([record for record in records if record.get("user") == user]).counts
    return Interests.of(user, own, WINDOW, (), erasures=counted.erasures)


@pytest.mark.parametrize("action", ["forget", "hide", "suspend"])
def test_erased_user_is_not_mentioned_by_id_or_by_handle(action):
    before, after = outputs([*TALK, ZED]), outputs([*TALK, ZED, control(action)])
    assert reasons(before) == {"tag:ai", "mention:zed", "mention:zed_news"}
    assert reasons(after) == {"tag:ai"}
    assert (before.handles, after.handles) == ({"Zed": "Zed_News"}, {})
    assert after.lists[0].scores[-1, 0] == before.lists[0].scores[-1, 0] > 0


def test_mentions_come_back_with_show_and_once_the_forget_has_left_the_window():
    shown, resumed = (
        [control("hide"), control("show", 3)],
        [control("suspend"), control("resume", 3)],
    )
    for undone in (shown, resumed, [control("forget", -5)]):
        assert len(reasons(outputs([*TALK, ZED, *undone]))) == 3


def test_marker_of_the_first_release_withholds_a_mention_too():
    erasures = Erasures({user_digest("zed"): FIRST_DAY})
    assert reasons(outputs(TALK, erasures)) == {"tag:ai", "mention:zed_news"}


def test_profiles_and_comparisons_leave_out_mentions_of_the_forgotten_and_hidden_items():
    clicks = [event(user, 2, item=item) for user in ("ann", "bob") for item in ("kept", "wrong")]
    records = [*TALK, *clicks, event("ann", 1, "tag:spam"), ZED, control("forget")]
    records += [control("hide", item="wrong"), control("hide", item="tag:spam")]
    ann, bob = interests(records, "ann"), interests(records, "bob")
    assert [one.concept for one in profile(ann, Page(50)).signals] == ["item:kept", "tag:ai"]
    both = compare(ann, bob, 3, Page(50))
    assert ([one.concept for one in both.shared], both.only) == (["item:kept", "tag:ai"], [[], []])


def test_preview_changes_when_a_mention_is_withheld():
    def digest(records):
        [lists] = outputs(records).lists
        messages = list_messages(lists, WINDOW)
        return list_digests(lists, messages, Erasures(), preview=True, name_items=False)[b"ann"]

    assert digest(TALK) != digest([*TALK, control("forget")])


def test_preview_changes_when_only_a_title_does():
    [made] = outputs([*TALK, event("bob", 1, item="story", title="Private")]).recommendations
    titled = item_messages(made, WINDOW)
    untitled = item_messages(replace(made, titles=pa.nulls(1, pa.string())), WINDOW)
    digests = [item_digests(one, names_only=True)[b"ann"] for one in (titled, untitled)]
    assert digests[0] != digests[1]


@pytest.mark.parametrize("kinds", [(), "item,tag"])
def test_because_names_an_item_only_with_name_sharers(kinds):
    clicks = [event(user, 2, item="story") for user in ("ann", "bob")]
    clicks += [event(user, 1, "tag:ai") for user in ("ann", "bob")]
    assert reasons(outputs(clicks, kinds=kinds)) == {"tag:ai"}
    assert reasons(outputs(clicks, kinds=kinds, name_sharers=True)) == {"tag:ai", "item:story"}
