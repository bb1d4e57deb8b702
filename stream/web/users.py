"""The routes about users."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from pydantic import BaseModel
from starlette.convertors import PathConvertor, register_url_convertor

from stream.pipeline.interests import Comparison, Interests, Profile, compare, profile
from stream.pipeline.messages.schemas import Recommended, RecommendedItem, SimilarUsers
from stream.store.blocks import read_user_counts
from stream.store.connection import Store
from stream.store.format import check_format
from stream.store.lease import read_progress
from stream.store.markers import read_erasures
from stream.store.view import read_entries, read_trending, search_users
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
        check_format(store)
        # A caller may take 404 as a sign to delete its copy, so a missing view must not give one.
        if read_progress(store).revision and not read_trending(store):
            raise HTTPException(503, _NO_VIEW)
        raise HTTPException(404, "This user has no list.")

    @routes.get("/users/{id:text}/recommendations", response_model=Recommended | Fallback)
    def recommendations(user: User) -> Response:
        """The user's latest message on the topic of recommendations, or else what is trending."""
        message = read_entries(store, "recommendations", [user]).get(user)
        return Response(message or _fallback(store, user), media_type="application/json")

    @routes.get("/users/{id:text}/profile", responses=_UNKNOWN)
    def user_profile(user: User, limit: Concepts = 50) -> Profile:
        """The user's strongest signals, up to and including the open interval."""
        return profile(_interests(store, user, _open_window(store)), limit)

    @routes.get("/users/{id:text}/compare", responses=_UNKNOWN)
    def compare_users(
        user: User, other: Annotated[str, Query(alias="with")], limit: Concepts = 50
    ) -> Comparison:
        """Any two users, concept by concept."""
        window = _open_window(store)
        pair = _interests(store, user, window), _interests(store, other, window)
        return compare(*pair, settings.level, limit)

    @routes.get("/users")
    def search(prefix: str = "", limit: Annotated[int, Query(ge=1, le=100)] = 20) -> list[Found]:
        """Users whose id or handle begins with the prefix, in any case. None who is hidden."""
        return handles(search_users(store, prefix, limit))

    @routes.get("/handles")
    def handles(user: Annotated[list[str], Query(max_length=100)]) -> list[Found]:
        """The handle of each user given, where the feed has one."""
        known = read_entries(store, "handles", user)
        return [Found(user=one, handle=known.get(one, b"").decode() or None) for one in user]

    return routes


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


def _interests(store: Store, user: str, window: Window) -> Interests:
    counts = read_user_counts(store, user, window)
    if not len(counts):
        raise HTTPException(404, f"The user {user} has no counts in the window.")
    return Interests.of(user, counts, window, store.settings.kinds, erasures=read_erasures(store))
