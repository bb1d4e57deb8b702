"""What is asked of live answers after each round of faults."""

import json
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from unittest.mock import patch

import pyarrow as pa

from stream.errors import UnavailableError
from stream.live import updater
from stream.live.answers import Live
from stream.live.shard import as_table
from stream.pipeline.erasure import hidden_items
from stream.pipeline.recommend.config import Filters
from tests.feeds import as_rows, replayed
from tests.service import eventually

_USERS = 200


@contextmanager
def following(settings):
    """All of `serve` but its HTTP."""
    with updater.kept_current(live := Live(), settings):
        yield live


def assert_live_answers(live, settings, values):
    """`live` has followed Redis through every fault, and `values` are the input, all counted."""
    counted, asked_at = replayed(values, settings.interval), time.time()
    eventually(lambda: not live.waiting_for and live.latest.as_of > asked_at, 180)
    snapshot = live.latest
    expected = as_rows(counted.counts, snapshot.window.start)
    copied = as_table(rows for copy in snapshot.copies for rows in copy.counts())
    assert as_rows(copied, snapshot.window.start) == expected, "live counts differ from replay"

    controls = [json.loads(value) for value in values if value.startswith(b'{"control"')]
    users = sorted({user for user, _, _ in expected})[:_USERS]
    users += [control["user"] for control in controls if "user" in control]
    _assert_nothing_erased_shows(_answers(live, users), expected, counted.erasures, snapshot.window)
    # The rest before models are tidied is 50 builds long: minutes, on a busy machine.
    with patch.object(updater, "_REST_TO_TIDY", 1), following(settings) as fresh:

        def agree():
            with suppress(UnavailableError):
                return _answers(live, users) == _answers(fresh, users)

        eventually(lambda: time.sleep(0.5) or agree(), 180)


def _answers(live, users):
    with live.ranking() as (models, _):
        trending = models.items.trending(Filters(100))
        rails = [models.items.recommend(user, Filters()) for user in users]
        rails += [models.items.related(entry["item"], Filters()) for entry in trending]
        return trending, models.concepts.leading(), rails


def _assert_nothing_erased_shows(answers, rows, erasures, window):
    """Each number of users is that of `replay`, which has no forgotten count, less the hidden."""
    trending, concepts, rails = answers
    names = sorted({user for user, _, _ in rows})
    hidden = {
        user for user, hide in zip(names, erasures.hides(pa.array(names)), strict=True) if hide
    }
    users = defaultdict(set)
    for user, concept, interval in rows:
        if interval >= window.end - 7 and user not in hidden:
            users[concept].add(user)
    shown = [(f"item:{entry['item']}", entry["users"]) for entry in trending]
    shown += [(trend.concept, trend.users) for trend in concepts]
    assert shown, "the comparison would be empty"
    assert shown == [(name, len(users[name])) for name, _ in shown], "live trends differ"

    offered = {entry["item"] for rail in (trending, *rails) for entry in rail}
    assert not hidden_items(pa.array(offered, pa.string()), erasures).any(), "a hidden item shows"
