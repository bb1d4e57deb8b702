"""The route that tells an editor what items can be filtered by."""

import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter
from pydantic import BaseModel, Field

from stream.live.answers import Live
from stream.pipeline.erasure import Erasures, hidden_concepts

_MOST = 50


class Section(BaseModel):
    name: str = Field(description="A value for `with` or `without`.")
    items: int


def section_routes(live: Live) -> APIRouter:
    routes = APIRouter(tags=["items"])

    @routes.get("/items/sections")
    def sections() -> list[Section]:
        """The catalogue's commonest `section:` concepts, or else its `topic:` ones, and labels."""
        snapshot = live.snapshot()
        table, erasures = snapshot.catalogue.table, snapshot.erasures
        concepts = pc.list_flatten(table["concepts"])
        for kind in ("section:", "topic:"):
            if found := _commonest(concepts.filter(pc.starts_with(concepts, kind)), erasures):
                break
        return found + _commonest(pc.list_flatten(table["labels"]), erasures)

    return routes


def _commonest(names: pa.ChunkedArray, erasures: Erasures) -> list[Section]:
    counts = pc.value_counts(names)
    shown = counts.filter(~hidden_concepts(counts.field("values"), erasures))
    best = shown.sort(by="counts", order="descending")[:_MOST].to_pylist()
    return [Section(name=one["values"], items=one["counts"]) for one in best]
