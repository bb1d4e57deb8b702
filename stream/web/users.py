"""The routes about users."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from pydantic import BaseModel
from starlette.convertors import PathConvertor, register_url_convertor

from stream.pipeline.interests import Comparison, Interests, Page, Profile, compare, profile
from stream.pipeline.messages.schemas import Recommended, RecommendedItem, SimilarUsers
from stream.store.blocks import read_user_counts
from stream.store.connection import Store
from stream.store.format import check_format
from stream.store.lease import read_progress
from stream.store.markers import read_erasures
from stream.store.user_index import search_users, users_beginning
from stream.store.view import read_entries, read_trending
from stream.timeline.window import Window


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"


register_url_convertor("text", _AnyText())


async def _user(
    id: Annotated[str, Path(description="The user, percent-encoded.")],
    user: Annotated[
        str | None,
        Query(description="Replaces the id in the path, for `.` and `..`, which clients drop."),
    ] = None,
) -> str:
    return user or id


User = Annotated[str, Depends(_user)]
Concepts = Annotated[int, Query(ge=1, le=500, description="How many concepts to describe.")]
Offset = Annotated[int, Query(ge=0, le=10**9, description="How many to pass over first.")]

_UNKNOWN: dict[int | str, dict[str, Any]] = {404: {"description": "No such user in the window."}}
_NO_VIEW = "Nothing can be served until the next refresh. /api/status says what it waits for."


class Found(BaseModel):
    user: str
    handle: str | None


class Fallback(Recommended):
    """What a user with no recommendations gets: the trending items."""

    trending: bool = True


def user_routes(store: Store) -> APIRouter:
    routes, settings = APIRouter(tags=["users"]), store.settings

    @routes.get("/users/{id:text}/similar", response_model=SimilarUsers, responses=_UNKNOWN)
    def similar(user: User) -> Response:
        """The user's latest message on the topic of lists, byte for byte."""
        if message := read_entries(store, "similar", [user]).get(user):
            return Response(message, media_type="application/json")
        _check_view(store)
        raise HTTPException(404, "This user has no list.")

    @routes.get("/users/{id:text}/recommendations", response_model=Recommended | Fallback)
    def recommendations(user: User) -> Response:
        """The user's latest message on the topic of recommendations, or else what is trending."""
        message = read_entries(store, "recommendations", [user]).get(user)
        return Response(message or _fallback(store, user), media_type="application/json")

    @routes.get("/users/{id:text}/profile", responses=_UNKNOWN)
    def user_profile(
        user: User,
        limit: Concepts = 50,
        offset: Offset = 0,
        concept: Annotated[
            tuple[str, ...], Query(max_length=20, description="One to describe too, however weak.")
        ] = (),
    ) -> Profile:
        """The user's strongest signals, up to and including the open interval."""
        (found,) = _in_one_window(store, [user])
        return profile(found, Page(limit, offset), concept)

    @routes.get("/users/{id:text}/compare", responses=_UNKNOWN)
    def compare_users(
        user: User,
        other: Annotated[str, Query(alias="with")],
        limit: Concepts = 50,
        offset: Offset = 0,
        level: Annotated[int, Query(ge=0)] = settings.level,
    ) -> Comparison:
        """Any two users, concept by concept. If the first lists the other, it shows why."""
        (one, two), listed = _in_one_window(store, [user, other]), None
        if message := read_entries(store, "similar", [user]).get(user):
            found = SimilarUsers.model_validate_json(message)
            listed = next((entry for entry in found.similar if entry.user == other), None)
            if listed and not one.shares(two, listed.because):
                end = int(datetime.fromisoformat(found.window_end).timestamp()) // settings.interval
                one, two = _in_one_window(store, [user, other], end)
        return compare(one, two, level, Page(limit, offset), listed)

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
    if read_progress(store).revision and not read_trending(store):
        raise HTTPException(503, _NO_VIEW)


def _fallback(store: Store, user: str) -> str:
    check_format(store)
    if not (trending := read_trending(store)):
        raise HTTPException(503, _NO_VIEW)
    items = [
        RecommendedItem(
            item=one.item,
            title=one.title,
            score=round(one.users / trending.items[0].users, 6),
            neighbours=0,
        )
        for one in trending.items[: store.settings.top_items]
    ]
    head = trending.model_dump(include={"window_end", "final", "revision"})
    return Fallback(user=user, items=items, **head).model_dump_json(exclude_none=True)


def _open_window(store: Store) -> Window:
    check_format(store)
    settings = store.settings
    open_interval = read_progress(store).clock.open_interval(settings.interval, settings.grace)
    if open_interval is None:
        raise HTTPException(404, "No events have been counted yet.")
    return Window(open_interval + 1, settings.intervals, settings.interval)


def _in_one_window(store: Store, users: list[str], end: int | None = None) -> list[Interests]:
    """In the first that has them all: the window with that `end`, the open one, the last closed.

    A final list's window begins an interval before the open one, and may have more users.
    """
    usual, erasures = _open_window(store), read_erasures(store)
    for last in dict.fromkeys([end or usual.end, usual.end, usual.end - 1]):
        window = replace(usual, end=last)
        counts = {user: read_user_counts(store, user, window) for user in users}
        if not (absent := [user for user in users if not len(counts[user])]):
            kinds = store.settings.kinds
            return [Interests.of(u, counts[u], window, kinds, erasures=erasures) for u in users]
    raise HTTPException(404, f"The user {absent[0]} has no counts in the window.")
