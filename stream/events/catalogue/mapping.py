"""The `[catalogue]` table: a publisher's own records about its items as ours."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from stream.events.mapping import Kind
from stream.events.paths import (
    Conditions,
    Paths,
    Record,
    holds,
    names_at,
    one_at,
    plain_paths,
)


class CatalogueMapping(BaseModel):
    """Where each field of an item's record is. Paths and conditions are as in `[input]`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    item: Annotated[Paths, Field(min_length=1)]
    title: Paths = ()
    published: Paths = ()
    concepts: dict[Kind, Paths] = {}
    labels: dict[Kind, Paths] = {}
    separator: Annotated[str, Field(min_length=1)] | None = None
    withdrawn: Conditions = ()
    skip: Conditions = ()

    @property
    def written_paths(self) -> list[str]:
        groups = (
            self.item,
            self.title,
            self.published,
            *self.concepts.values(),
            *self.labels.values(),
        )
        return [path for paths in groups for path in paths]

    @property
    def paths(self) -> list[str]:
        """The plain paths that are read, which a table must have columns for."""
        return list(filter(None, plain_paths(self.written_paths, (*self.withdrawn, *self.skip))))

    def apply(self, record: Record) -> Record | None:
        """The record in our format, unchecked, or None if it is skipped.

        Raises ValueError, naming the path at fault.
        """
        if holds(record, self.skip):
            return None
        if (item := one_at(record, self.item)) is None:
            place = " or ".join(self.item)
            raise ValueError(f"{place}: missing, and [catalogue] needs it for the item")
        if holds(record, self.withdrawn):
            return {"item": item, "withdrawn": True}
        return {
            "item": item,
            "title": one_at(record, self.title),
            "published": one_at(record, self.published),
            "concepts": self._named(record, self.concepts),
            "labels": self._named(record, self.labels),
        }

    def _named(self, record: Record, kinds: dict[str, Paths]) -> list[str]:
        return [
            f"{kind}:{name}"
            for kind, paths in kinds.items()
            for path in paths
            for name in names_at(record, path, self.separator)
        ]
