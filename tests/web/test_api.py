import numpy as np
import pytest
import pywt

from tests.web.conftest import MARKUP, ODD_USERS, STORY


def test_every_user_gets_the_bytes_of_the_latest_list(site):
    latest = {record.key.decode(): record.value for record in site.service.read()}
    assert latest.keys() > set(ODD_USERS)
    assert {user: site.user(user, "similar").body for user in latest} == latest


def test_user_may_be_given_with_bare_slashes_or_in_the_query(site):
    assert site.get("/api/users/a/b/similar/similar").json["user"] == "a/b/similar"
    assert site.get("/api/users/-/profile?user=..").json["user"] == ".."


def test_unknown_user_has_no_list_or_profile_but_gets_the_trending_items(site):
    for route in ("similar", "profile", "compare?with=ann"):
        assert site.user("nobody", route).status == 404
    picks = site.user("nobody", "recommendations").json
    assert (picks["user"], picks["trending"]) == ("nobody", True)
    assert [one["item"] for one in picks["items"]] == [STORY, "javascript:alert(1)"]
    assert picks["items"][0]["title"] == f"A story {MARKUP}"


def test_profile_has_signals_up_to_the_open_interval_and_no_display_text(site):
    profile = site.user("ann", "profile").json
    assert profile["window_end"] == "2025-01-13T00:00:00Z"
    assert (profile["concepts"], profile["rising"], profile["fading"]) == (
        2,
        ["tag:new"],
        ["tag:old"],
    )
    new, old = profile["signals"]
    assert (new["concept"], new["counts"], new["energy"]) == ("tag:new", [0] * 13 + [4] * 3, 48)
    assert old["counts"] == [0] * 4 + [3] * 4 + [0] * 8
    assert len(new["haar"]) == 5
    for level, coefficients in enumerate(new["haar"]):
        expected = pywt.wavedec(new["counts"], "haar", level=4 - level)[0]
        np.testing.assert_allclose(coefficients, expected, atol=1e-6)
    assert [s["concept"] for s in site.user(MARKUP, "profile").json["signals"]] == ["tag:new"]


def test_any_two_users_are_compared_concept_by_concept(site):
    found = site.user("ann", "compare?with=bob").json
    (shared,) = found["shared"]
    assert [signal["total"] for signal in shared["signals"]] == [12, 12]
    # At level 3 the blocks hold two days: ann has 4 and 8, and bob 2 in each of six.
    assert shared["cosine"] == pytest.approx((8 + 16) / np.sqrt(80 * 24), abs=1e-6)
    assert found["only"] == [["tag:old"], [MARKUP, "tag:bobs"]]
    assert site.user("ann", "compare?with=user1").json["shared"] == []


def test_search_finds_ids_and_handles_by_prefix_in_any_case(site):
    def found(query):
        return [one["user"] for one in site.get(f"/api/users?{query}").json]

    assert found("prefix=USER1&limit=3") == ["user1", "user10", "user11"]
    assert site.get("/api/users?prefix=anni").json == [{"user": "ann", "handle": "Annie"}]
    assert found("prefix=ann") == ["ann"]
    assert found("prefix=%E6%BC%A2") == ["漢字 ünï"]
    assert found("prefix=zz") == []


def test_hidden_users_and_items_stay_out_of_search_and_trending(site):
    assert [one["user"] for one in site.get("/api/users?prefix=bo").json] == ["bob"]
    trending = site.get("/api/trending?limit=100").json
    concepts = {one.pop("concept"): one for one in trending["concepts"]}
    assert concepts["tag:new"] == {"users": 9, "users_by_interval": [1, 1, 1, 1, 9, 9, 2]}
    assert {name for name in concepts if not name.startswith("tag:")} == {MARKUP}
    assert "tag:spam" not in concepts
    assert [one["item"] for one in trending["items"]] == [STORY, "javascript:alert(1)"]


def test_status_and_dead_letters_tell_what_was_refused(site):
    overview = site.get("/api/status").json
    assert (overview["healthy"], overview["problems"], overview["dead_letters"]) == (True, [], 4)
    assert overview["status"]["records"] == site.service.status().records
    letters = site.get("/api/dead-letters").json
    assert list(letters["by_reason"].values()) == [3, 1]
    assert "[1]" in [letter["value_start"] for letter in letters["letters"]]


def test_api_is_described_and_read_only_and_refuses_bad_parameters(site):
    paths = site.get("/api/openapi.json").json["paths"]
    assert "/api/users/{id}/similar" in paths
    assert {method for methods in paths.values() for method in methods} == {"get"}
    assert site.get("/api/users/ann/similar", "DELETE").status == 405
    assert site.get("/docs").status == 404
    for path in ("/api/users?limit=0", "/api/users/ann/compare", "/api/trending?limit=many"):
        assert site.get(path).status == 422
    assert site.get("/api/users/%FF%00/profile").status == 404
