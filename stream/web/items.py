"""The routes that rank items at the request."""

from typing import Annotated, Any

import pyarrow as pa
from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import Field
from pydantic_core import from_json

from stream.live.answers import Live, Snapshot
from stream.pipeline.erasure import hidden_items
from stream.pipeline.recommend.recommender import Entry, Recommender
from stream.settings.values import Interval
from stream.store.connection import Store
from stream.store.view import read_entries
from stream.timeline.window import rfc3339
from stream.web.answers import ItemSignal, Offered, Related, Trending, live_answer
from stream.web.parameters import IN_PLACE_OF_THE_ID, Item, Rail, Strict, UserId

_TRENDING = 20
_UNKNOWN: dict[int | str, dict[str, Any]] = {404: {"description": "No such item."}}
_NO_SUCH_ITEM = "Nobody has read this item in the window, and the catalogue does not offer it."


class UserRail(Rail):
    user: str | None = Field(None, description=IN_PLACE_OF_THE_ID)


class ItemRail(Rail):
    item: Item


class Steps(Strict):
    item: Item
    step: Interval = Field("5m", validate_default=True, json_schema_extra={"type": "string"})
    steps: int = Field(72, ge=1, le=1000)


def item_routes(store: Store, live: Live) -> APIRouter:
    routes, top = APIRouter(tags=["items"]), store.settings.top_items

    @routes.get("/users/{id:text}/recommendations", response_model=Offered)
    def recommendations(id: UserId, rail: Annotated[UserRail, Query()]) -> Response:
        """What to offer the user now. An unknown user gets what is being read."""
        user = rail.user or id
        neighbours = _neighbours(store, live.snapshot(), user)
        with live.ranking() as (models, snapshot):
            items = _dated(
                models.items, models.items.recommend(user, rail.filters(top), neighbours)
            )
            known = neighbours or models.items.knows(user)
        answer = {"user": user, **_head(snapshot), "items": items}
        return live_answer(answer if known else answer | {"trending": True}, snapshot)

    @routes.get("/items/related", response_model=Related, responses=_UNKNOWN)
    def related(rail: Annotated[ItemRail, Query()]) -> Response:
        """What to show beside an item: read together with it, or alike in concepts."""
        with live.ranking() as (models, snapshot):
            if (found := models.items.related(rail.item, rail.filters(top))) is None:
                raise HTTPException(404, f"{_NO_SUCH_ITEM} Or it is hidden.")
            items = _dated(models.items, found)
        return live_answer({"item": rail.item, "items": items}, snapshot)

    @routes.get("/trending", response_model=Trending)
    def trending(rail: Annotated[Rail, Query()]) -> Response:
        """The items being read now, and the concepts with the most users in seven intervals."""
        filters = rail.filters(_TRENDING)
        with live.ranking() as (models, snapshot):
            items = [
                {"title": None, "rising": round(models.items.rising(entry["item"]), 3)} | entry
                for entry in _dated(models.items, models.items.trending(filters))
            ]
            concepts = [trend._asdict() for trend in models.concepts.leading()[: filters.limit]]
        return live_answer({**_head(snapshot), "concepts": concepts, "items": items}, snapshot)

    @routes.get("/items/signal", response_model=ItemSignal, responses=_UNKNOWN)
    def item_signal(asked: Annotated[Steps, Query()]) -> Response:
        """An item's reads over time."""
        with live.ranking() as (models, snapshot):
            item, ranker = asked.item, models.items
            hidden = bool(hidden_items(pa.array([item]), models.conditions.erasures)[0])
            if not hidden and not ranker.has(item):
                raise HTTPException(404, _NO_SUCH_ITEM)
            answer = {
                "item": item,
                "hidden": hidden,
                "title": ranker.title(item),
                "age_seconds": ranker.age(item),
                "rising": round(ranker.rising(item), 3),
                "end": rfc3339(ranker.now),
                "step_seconds": asked.step,
            }
            in_steps = ranker.signal(item)
        answer["reads"] = [] if hidden else in_steps(asked.steps, asked.step)
        return live_answer(answer, snapshot)

    return routes


def _neighbours(store: Store, snapshot: Snapshot, user: str) -> list[tuple[str, float]]:
    """From the user's last list, which outlasts a `forget` until the next refresh."""
    message = read_entries(store, "similar", [user]).get(user)
    if not message or snapshot.is_erased(user):
        return []
    return [(entry["user"], entry["score"]) for entry in from_json(message)["similar"]]


def _dated(ranker: Recommender, entries: list[Entry]) -> list[Entry]:
    for entry in entries:
        if (age := ranker.age(entry["item"])) is not None:
            entry["age_seconds"] = age
    return entries


def _head(snapshot: Snapshot) -> dict[str, object]:
    return {"window_end": snapshot.window.end_time, "final": False, "revision": snapshot.revision}
