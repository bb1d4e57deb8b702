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


def is_shown(value, forgotten, topic):
    letter = Letter._make([None] * len(Letter._fields))
    letter = letter._replace(reason="bad", value=value, topic=topic)
    return bool(blanked(letter, set(map(user_digest, forgotten)), Settings()).value)
