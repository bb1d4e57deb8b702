"""One refresh's messages, made a shard at a time wherever the shard's outputs are."""

from typing import NamedTuple

from stream.pipeline.erasure import Erasures
from stream.pipeline.messages.changes import item_digests, list_digests
from stream.pipeline.messages.layouts import item_messages, list_messages
from stream.pipeline.messages.render import Messages
from stream.pipeline.neighbours import Lists
from stream.pipeline.recommend.everyone import Recommendations
from stream.timeline.window import Window


class Revision(NamedTuple):
    """Each method gives messages, and by key the digests that tell which have changed."""

    number: int
    window: Window
    final: bool
    erasures: Erasures
    preview: bool  # whether the service publishes previews at all
    name_sharers: bool

    def for_lists(self, lists: Lists) -> tuple[Messages, dict[bytes, int]]:
        messages = list_messages(lists, self.window, final=self.final, revision=self.number)
        return messages, list_digests(
            lists, messages, self.erasures, preview=self.preview, name_items=self.name_sharers
        )

    def for_items(self, items: Recommendations) -> tuple[Messages, dict[bytes, int]]:
        messages = item_messages(items, self.window, final=self.final, revision=self.number)
        # Where sharers are named, a forgotten one has to go even though the items stay.
        return messages, item_digests(messages, names_only=self.preview and not self.name_sharers)
