from stream.offsets import Mark, Partition
from stream.timeline.schedule import Activity, Backlog, Plan, RedactionSchedule, Schedule

PREVIEW = Plan(11, final=False, closing=False)


def after_first_preview(seconds=1):
    schedule = Schedule(every=900, rest=9, preview=True, closed=10)
    schedule.done(PREVIEW, Activity(5, 0), open_events=False, started=0, now=seconds)
    return schedule


def test_only_the_newest_close_is_published_and_a_preview_follows():
    schedule = Schedule(every=900, rest=9, preview=True, closed=3)
    plan = schedule.due(10, Activity(5, 0), now=0)
    assert plan == Plan(10, final=True, closing=True)
    schedule.done(plan, Activity(5, 0), open_events=True, started=0, now=60)
    assert schedule.due(10, Activity(5, 0), now=60) == PREVIEW


def test_new_events_wait_for_every_and_controls_do_not():
    schedule = after_first_preview()
    assert schedule.due(10, Activity(5, 0), now=5000) is None
    assert schedule.due(10, Activity(6, 0), now=899) is None
    assert schedule.due(10, Activity(6, 0), now=900) == PREVIEW
    assert schedule.due(10, Activity(5, 1), now=10) == PREVIEW


def test_refreshes_between_closes_take_a_tenth_of_the_time_but_closes_never_wait():
    schedule = after_first_preview(seconds=200)
    assert schedule.due(10, Activity(6, 1), now=1999) is None
    assert schedule.due(10, Activity(6, 1), now=2000) == PREVIEW
    assert schedule.due(11, Activity(5, 0), now=201).closing


def test_with_no_rest_a_control_starts_the_next_refresh_at_once():
    schedule = Schedule(every=900, rest=0, preview=True, closed=10)
    schedule.done(PREVIEW, Activity(5, 0), open_events=False, started=0, now=200)
    assert schedule.due(10, Activity(5, 1), now=200) == PREVIEW


def test_without_previews_the_closed_window_is_refreshed_again():
    schedule = Schedule(every=900, rest=9, preview=False, closed=10)
    assert schedule.due(10, Activity(5, 0), now=0) == Plan(10, final=True, closing=False)


def observe(backlog, now, end, mark, topic_id="a"):
    ends = {Partition("events", 0): Mark(topic_id, end)}
    backlog.observe(now, ends, lambda goal: all(m <= Mark(topic_id, mark) for m in goal.values()))
    return backlog.drained_at


def test_busy_topic_counts_as_drained_up_to_the_last_ends_reached():
    backlog = Backlog()
    assert observe(backlog, now=1, end=100, mark=10) == 0
    assert observe(backlog, now=2, end=200, mark=99) == 0
    assert observe(backlog, now=3, end=300, mark=150) == 1
    assert observe(backlog, now=4, end=400, mark=400) == 4


def test_goal_in_a_deleted_topic_is_given_up():
    backlog = Backlog()
    observe(backlog, now=1, end=1000, mark=10, topic_id="b")
    observe(backlog, now=2, end=20, mark=10, topic_id="a")
    assert observe(backlog, now=3, end=30, mark=25, topic_id="a") == 2


def test_redaction_waits_a_while_for_the_backlog_and_then_rests():
    schedule = RedactionSchedule(rest=9, published=True)
    schedule.cover(3)
    assert not schedule.overdue(3, 100)
    assert [schedule.overdue(4, 200), schedule.overdue(5, 214)] == [False, False]
    assert schedule.overdue(5, 215)
    schedule.cover(5)
    schedule.done(started=215, now=225)
    assert [schedule.overdue(6, now) for now in (226, 314, 315)] == [False, False, True]
    assert [schedule.due(6, 314), schedule.due(6, 315), schedule.due(5, 315)] == [
        False,
        True,
        False,
    ]


def test_controls_that_a_rebuild_restores_are_no_reason_to_redact():
    schedule = RedactionSchedule(rest=9, published=False)
    assert [schedule.overdue(7, now) for now in (0, 100)] == [False, False]
    assert [schedule.overdue(8, now) for now in (100, 200)] == [False, True]
