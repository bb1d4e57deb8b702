"""The shapes of the messages on the output topics, for schemas and for the API's description.

Messages are not written through these, which would be too slow. A test holds the two together.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
_Final = Annotated[bool, Field(description="False for a preview, which has the open interval.")]
_Revision = Annotated[int, Field(description="Never goes down for a user.", ge=0)]


class Neighbour(BaseModel):
    user: str
    score: float = Field(ge=0, le=1)
    because: list[str] = Field(description="The shared concepts that add most.", max_length=3)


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
