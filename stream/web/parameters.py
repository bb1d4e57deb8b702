"""The parameters that several routes take."""

from typing import Annotated

from fastapi import Depends, Path, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from starlette.convertors import PathConvertor, register_url_convertor

from stream.events.links import canonical_item
from stream.events.text import normalise
from stream.pipeline.recommend.config import Filters
from stream.settings.values import Duration


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"


register_url_convertor("text", _AnyText())

UserId = Annotated[str, Path(description="The user, percent-encoded.")]
IN_PLACE_OF_THE_ID = "Replaces the id in the path, for `.` and `..`, which clients drop."


async def _user(
    id: UserId, user: Annotated[str | None, Query(description=IN_PLACE_OF_THE_ID)] = None
) -> str:
    return user or id


User = Annotated[str, Depends(_user)]
Item = Annotated[str, Field(min_length=1), AfterValidator(canonical_item)]
_Concept = Annotated[str, Field(min_length=1), AfterValidator(normalise)]


class Strict(BaseModel):
    """A misspelt filter must not pass for no filter."""

    model_config = ConfigDict(extra="forbid")


class Rail(Strict):
    """Which items to offer. Filters apply before the cut."""

    limit: int | None = Field(None, ge=1, le=100, description="The most items to give.")
    having: list[_Concept] = Field(
        [], alias="with", max_length=20, description="A concept or label that each must have."
    )
    without: list[_Concept] = Field([], max_length=100, description="One that none may have.")
    exclude: list[Item] = Field([], max_length=500, description="An item to leave out.")
    max_age: Duration | None = Field(
        None,
        description="Such as 6h: since an item was published, or else first read.",
        json_schema_extra={"anyOf": [{"type": "string"}]},
    )

    def filters(self, usual_limit: int) -> Filters:
        limit = self.limit or usual_limit
        return Filters(limit, self.having, self.without, self.exclude, self.max_age)
