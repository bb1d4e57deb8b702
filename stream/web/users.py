"""The routes about users."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel

from stream.live.answers import Live, Snapshot
from stream.live.shard import UserRows
from stream.pipeline.counts import rows_within
from stream.pipeline.interests import Interests, Page, compare, profile
from stream.pipeline.messages.schemas import SimilarUsers
from stream.store.connection import Store
from stream.store.format import check_format
from stream.store.lease import read_progress
from stream.store.user_index import search_users, users_beginning
from stream.store.view import read_entries, read_fitted
from stream.web.answers import Comparison, Profile, live_answer
from stream.web.parameters import User

Concepts = Annotated[int, Query(ge=1, le=500, description="How many concepts to describe.")]
Offset = Annotated[int, Query(ge=0, le=10**9, description="How many to pass over first.")]

_UNKNOWN: dict[int | str, dict[str, Any]] = {404: {"description": "No such user in the window."}}
_NO_VIEW = "Nothing can be served until the next refresh. /api/status says what it waits for."


class Found(BaseModel):
    user: str
    handle: str | None


def user_routes(store: Store, live: Live) -> APIRouter:
    routes, settings = APIRouter(tags=["users"]), store.settings
    kinds = settings.kinds

    @routes.get("/users/{id:text}/similar", response_model=SimilarUsers, responses=_UNKNOWN)
    def similar(user: User) -> Response:
        """The user's latest message on the topic of lists, byte for byte."""
        if message := read_entries(store, "similar", [user]).get(user):
            return Response(message, media_type="application/json")
        _check_view(store)
        raise HTTPException(404, "This user has no list.")

    @routes.get("/users/{id:text}/profile", response_model=Profile, responses=_UNKNOWN)
    def user_profile(
        user: User,
        limit: Concepts = 50,
        offset: Offset = 0,
        concept: Annotated[
            tuple[str, ...], Query(max_length=20, description="One to describe too, however weak.")
        ] = (),
    ) -> Response:
        """The user's strongest signals, up to and including the open interval."""
        snapshot = live.snapshot()
        with live.room_for(found := [snapshot.find(user)]):
            (interests,) = _in_one_window(snapshot, found, kinds)
            made = profile(interests, Page(limit, offset), concept)
        return live_answer(dict(made), snapshot)

    @routes.get("/users/{id:text}/compare", response_model=Comparison, responses=_UNKNOWN)
    def compare_users(
        user: User,
        other: Annotated[str, Query(alias="with")],
        limit: Concepts = 50,
        offset: Offset = 0,
        level: Annotated[int, Query(ge=0)] = settings.level,
    ) -> Response:
        """Any two users, concept by concept. If the first lists the other, it shows why."""
        snapshot, listed, end = live.snapshot(), None, None
        if message := read_entries(store, "similar", [user]).get(user):
            latest = SimilarUsers.model_validate_json(message)
            listed = next((entry for entry in latest.similar if entry.user == other), None)
            end = int(datetime.fromisoformat(latest.window_end).timestamp()) // settings.interval

        with live.room_for(found := [snapshot.find(user), snapshot.find(other)]):
            one, two = _in_one_window(snapshot, found, kinds)
            if listed and not one.shares(two, listed.because):
                one, two = _in_one_window(snapshot, found, kinds, end)
            made = compare(one, two, level, Page(limit, offset), listed)
        return live_answer(dict(made), snapshot)

    @routes.get("/users")
    def search(
        prefix: Annotated[str, Query(description="What an id or a handle begins with.")] = "",
        q: Annotated[str, Query(description="What it has anywhere. The best come first.")] = "",
        limit: Annotated[int, Query(ge=1, le=100)] = 20,
        offset: Offset = 0,
    ) -> list[Found]:
        """The users of the last refresh who match, in any case. None who is hidden."""
        find = search_users if q else users_beginning
        if not (found := find(store, q or prefix, limit, offset)):
            _check_view(store)
        return handles(found)

    @routes.get("/handles")
    def handles(user: Annotated[list[str], Query(max_length=100)]) -> list[Found]:
        """The handle of each user given, where the feed has one."""
        known = read_entries(store, "handles", user)
        return [Found(user=one, handle=known.get(one, b"").decode() or None) for one in user]

    return routes


def _check_view(store: Store) -> None:
    """A caller may take "none" as a sign to delete its copy, so a missing view must not say it."""
    check_format(store)
    if read_progress(store).revision and not read_fitted(store):
        raise HTTPException(503, _NO_VIEW)


def _in_one_window(
    snapshot: Snapshot, found: list[UserRows], kinds: tuple[str, ...], end: int | None = None
) -> list[Interests]:
    """In the first that has them all: the window with that `end`, the open one, the last closed.

    A final list's window begins before the open one, and may have more users.
    """
    usual, tables = snapshot.window, {one.user: one.table() for one in found}
    for last in dict.fromkeys([end or usual.end, usual.end, snapshot.closed or usual.end]):
        window = replace(usual, end=last)
        counts = {user: rows_within(table, window) for user, table in tables.items()}
        if not (absent := [user for user, rows in counts.items() if not len(rows)]):
            return [snapshot.interests(one.user, counts[one.user], window, kinds) for one in found]
    raise HTTPException(404, f"The user {absent[0]} has no counts in the window.")
