import time

import pytest

from stream.broker.blanking import blanked
from stream.broker.dead_letters import Letter
from stream.events.digests import user_digest
from stream.settings import Settings

FRAME = b"\0\0\0\0\7"


@pytest.mark.parametrize(
    ("value", "forgotten", "shown"),
    [
        (FRAME + b"\x06ann", ["ann"], False),
        (FRAME + b"\x06ann", [], True),
        (FRAME + b'{"reader": "ann"}', ["ann"], False),
        (FRAME + b'{"reader": "bob"}', ["ann"], True),
    ],
)
def test_framed_letter_is_shown_only_if_it_is_surely_no_forgotten_users(value, forgotten, shown):
    assert is_shown(value, forgotten, "theirs") == shown


@pytest.mark.parametrize(("topic", "shown"), [("signals.events", True), ("theirs", False)])
def test_field_named_user_tells_whose_a_record_is_only_on_our_own_topics(topic, shown):
    assert is_shown(b'{"user": "Ann Smith", "userId": "ann"}', ["ann"], topic) == shown


@pytest.mark.parametrize(
    "value", [b'{"id": "1", "who": "ann', rb'{"body": "{\"who\": \"ann\"}"}', b'{"user": "ann']
)
@pytest.mark.parametrize("topic", ["signals.events", "theirs"])
def test_name_is_found_at_the_cut_and_in_a_text_that_holds_json(value, topic):
    assert not is_shown(value, ["ann"], topic)
    assert is_shown(value, ["bob"], topic)


def test_record_that_is_cut_within_escaped_json_is_scanned_once():
    began = time.process_time()
    assert not is_shown(b'{"who": "ann", "body": "' + rb"\"k" * 20_000, ["ann"], "theirs")
    assert time.process_time() - began < 2


def is_shown(value, forgotten, topic):
    letter = Letter._make([None] * len(Letter._fields))
    letter = letter._replace(reason="bad", value=value, topic=topic)
    return bool(blanked(letter, set(map(user_digest, forgotten)), Settings()).value)
