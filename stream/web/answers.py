"""The live answers as models, for OpenAPI. A test holds the answers to them."""

from typing import Annotated, Any

from fastapi import Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from stream.live.answers import Snapshot
from stream.pipeline import interests
from stream.pipeline.messages.schemas import Recommended, RecommendedItem, Time

_Age = Annotated[int | None, Field(description="Since it was published, or else first read.")]
_Rising = Annotated[
    float, Field(description="Its share of about ten minutes' reading, over that of six hours'.")
]


def live_answer(fields: dict[str, Any], snapshot: Snapshot) -> Response:
    """Written at once, since FastAPI would take another thread to check it against its model."""
    return Response(to_json(fields | {"as_of": snapshot.as_of_time}), media_type="application/json")


class Current(BaseModel):
    as_of: Time = Field(description="Every event counted before this wall time is taken in.")


class Profile(interests.Profile, Current):
    pass


class Comparison(interests.Comparison, Current):
    pass


class OfferedItem(RecommendedItem):
    age_seconds: _Age = None


class Offered(Recommended, Current):
    """Items for a user, best first, ranked at the request."""

    items: list[OfferedItem]  # type: ignore[assignment]
    trending: bool = Field(False, description="True if nothing is known of the user.")


class RelatedItem(BaseModel):
    item: str
    title: str | None = None
    score: float = Field(description="0 for an item that only fills the list.")
    age_seconds: _Age = None


class Related(Current):
    item: str
    items: list[RelatedItem]


class TrendingConcept(BaseModel):
    concept: str
    users: int
    users_by_interval: list[int]


class TrendingItem(BaseModel):
    item: str
    title: str | None
    score: float
    users: int
    rising: _Rising
    age_seconds: _Age = None


class Trending(Current):
    """`users` are distinct, over the last seven intervals."""

    window_end: Time
    final: bool
    revision: int
    concepts: list[TrendingConcept]
    items: list[TrendingItem]


class ItemSignal(Current):
    item: str
    hidden: bool = Field(description="If so, or withdrawn, nothing else is told of it.")
    title: str | None
    age_seconds: _Age
    rising: _Rising
    end: Time = Field(description="The event time at which the last step ends.")
    step_seconds: int
    reads: list[int] = Field(description="Users who began to read it in each step, oldest first.")
