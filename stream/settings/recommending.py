"""The settings of recommendations."""

from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

from stream.settings.values import Section, setting

if TYPE_CHECKING:
    from stream.pipeline.recommendations import ItemRecipe


def _kind(written: str) -> str:
    kind = written.strip().casefold().removesuffix(":")
    if ":" in kind or "," in kind:
        raise ValueError("should be one kind of concept, such as item, tag or topic")
    return kind


class Recommending(Section):
    recommend: Annotated[str, AfterValidator(_kind)] = setting(
        "item", "The kind of concept to recommend, such as item or tag."
    )
    top_items: int = setting(20, "Items recommended to a user.", ge=1, le=200)
    item_max_age: int = setting(
        7, "Intervals without a share after which an item is left out.", ge=1, le=1024
    )
    name_sharers: bool = setting(
        False, "Name neighbours who shared an item. On click data this tells who read what."
    )

    @property
    def recommending(self) -> "ItemRecipe":
        # Importing the model takes most of a second, which commands without it should not pay.
        from stream.pipeline.recommendations import ItemRecipe

        return ItemRecipe(self.recommend, self.top_items, self.item_max_age, self.name_sharers)
