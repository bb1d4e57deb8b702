import json

from tests.feeds import encoded, event, random_feed


def test_older_file_is_reported_by_send_and_status_with_a_remedy_that_works(service, tmp_path):
    old, mixed = tmp_path / "old.jsonl", tmp_path / "mixed.jsonl"
    old.write_bytes(b"\n".join(encoded(older := random_feed())))
    mixed.write_bytes(b"\n".join(encoded([event("a", 0, "tag:x"), event("a", 310, "tag:x")])))
    service.start().send(random_feed(first_day=300))
    service.settle()

    partly, wholly = service.command("send", mixed), service.command("send", old)
    assert (partly.returncode, wholly.returncode) == (0, 1)
    assert "1 event is older than the window, which begins at 2025-09-05" in partly.stderr
    assert "400 events are older" in wholly.stderr
    service.drain()
    (problem,) = json.loads(service.command("status", "--json").stdout)["problems"]
    assert problem["kind"] == "too_old"
    assert "`signal-stream reset --events`" in problem["message"]

    service.stop()
    service.command("reset", "--events", "--yes", check=True)
    assert service.start().command("send", old).returncode == 0
    service.assert_equals_replay(older)
    assert service.status().too_old == 0


def test_control_for_a_handle_or_an_unknown_id_says_that_no_such_user_is_there(service):
    service.start().send([*random_feed(), event("7", 5, "tag:x", handle="Ann")])
    service.settle()
    handle, typo, right = (service.command("forget", name) for name in ("@ann", "77", "7"))
    assert (handle.returncode, typo.returncode, right.returncode) == (1, 0, 0)
    assert "the user of that name, the id is 7." in handle.stderr
    assert "No user with the id 77 is in the window" in typo.stderr
    assert "No user" not in right.stderr
