import pytest

from stream.broker.blanking import blanked
from stream.broker.dead_letters import Letter
from stream.events.digests import user_digest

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
    letter = Letter._make([None] * len(Letter._fields))._replace(reason="bad", value=value)
    assert bool(blanked(letter, set(map(user_digest, forgotten))).value) == shown
