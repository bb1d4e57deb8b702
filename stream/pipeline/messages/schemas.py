"""The records of each topic as models, for JSON Schema and OpenAPI.

Messages are not written through these, which would be too slow. A test holds the two together.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, create_model

from stream.events import schema
from stream.events.limits import MAX_CONCEPTS

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
_Final = Annotated[bool, Field(description="False for a preview, which has the open interval.")]
_Revision = Annotated[int, Field(description="Never goes down for a user.", ge=0)]
_Concepts = Annotated[list[schema.Concept] | None, Field(max_length=MAX_CONCEPTS)]


class Neighbour(BaseModel):
    user: str
    score: float = Field(ge=0, le=1)
    because: list[str] = Field(
        description="The shared concepts that add most. Items only with --name-sharers.",
        max_length=3,
    )


class SimilarUsers(BaseModel):
    """A user's most similar users, best first. The key is the user; a null value ends the list."""

    user: str
    window_start: Time
    window_end: Time
    final: _Final
    revision: _Revision
    similarity: Literal["multiscale", "f1", "f2", "tfidf"]
    similar: list[Neighbour]


class RecommendedItem(BaseModel):
    item: str
    title: str | None = None
    score: float = Field(ge=0)
    neighbours: int = Field(description="How many of the user's neighbours shared it.", ge=0)
    shared_by: list[str] | None = Field(None, description="Some of them, with --name-sharers.")


class Recommended(BaseModel):
    """Items for a user, best first. The key is the user; a null value ends the list."""

    user: str
    window_end: Time
    final: _Final
    revision: _Revision
    items: list[RecommendedItem]


_EVENT_FIELDS: dict[str, Any] = {name: field[1:] for name, field in schema.EVENT.items()}
Event = create_model(
    "Event",
    __doc__="A user's mentions of concepts. "
    "Other fields are ignored, and the Kafka key is not needed.",
    **_EVENT_FIELDS,
    control=(None, None),
)
Post = create_model(
    "Post",
    __doc__="An event whose text and link `enrich` turns into concepts.",
    __base__=Event,
    language=(str | None, None),
)


class Control(BaseModel):
    """`hide` and `show` take a user or an item. The others take a user."""

    model_config = ConfigDict(
        json_schema_extra={
            "oneOf": [
                {"required": ["user"]},
                {"required": ["item"], "properties": {"control": {"enum": ["hide", "show"]}}},
            ]
        }
    )

    control: schema.Action
    time: schema.Time
    user: schema.Name | None = None
    item: schema.Item | None = None


class Item(BaseModel):
    """An item of the catalogue. The key is the item, and a null value withdraws it."""

    item: schema.Item
    title: str | None = None
    published: schema.Time | None = None
    concepts: _Concepts = Field(None, description="They enter the profiles of its readers.")
    labels: _Concepts = Field(None, description="They only filter.")
    withdrawn: bool | None = Field(None, description="True means the same as a null value.")


class DeadLetterHeaders(BaseModel):
    """A dead letter's key and value are those of the refused record. These are its headers."""

    reason: str
    topic: str
    partition: str = Field(pattern=r"^\d+$")
    offset: str = Field(pattern=r"^\d+$")
    cut_from_bytes: str | None = Field(
        None, alias="cut-from-bytes", description="The value's size, if it had to be cut."
    )


_MODELS: dict[str, Any] = {
    "events": Event | Control,
    "posts": Post | Control,
    "items": Item,
    "articles": Item,
    "similar-users": SimilarUsers,
    "recommendations": Recommended,
    "dead-letters": DeadLetterHeaders,
}
TOPICS = tuple(_MODELS)


def json_schema(topic: str) -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | TypeAdapter(_MODELS[topic]).json_schema() | {"title": topic}
