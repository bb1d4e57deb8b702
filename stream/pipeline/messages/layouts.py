"""What the messages of each output topic hold. `schemas.py` describes the same to their readers."""

from stream.pipeline.messages.render import Count, Field, Messages, Score, Text
from stream.pipeline.neighbours import Lists
from stream.pipeline.recommend.everyone import Recommendations
from stream.timeline.window import Window


def list_messages(
    lists: Lists, window: Window, *, final: bool = True, revision: int = 0
) -> Messages:
    head = {
        "window_start": window.start_time,
        "window_end": window.end_time,
        "final": final,
        "revision": revision,
        "similarity": lists.similarity,
    }
    fields: dict[str, Field] = {
        "user": Text(lists.names, lists.neighbours),
        "score": Score(lists.scores),
        "because": Text(lists.reasons, lists.because),
    }
    return Messages(lists.users, head, "similar", lists.neighbours >= 0, fields)


def item_messages(
    items: Recommendations, window: Window, *, final: bool = True, revision: int = 0
) -> Messages:
    head = {"window_end": window.end_time, "final": final, "revision": revision}
    picks = items.picks
    fields: dict[str, Field] = {
        "item": Text(items.items, picks.items),
        "title": Text(items.titles, picks.items),
        "score": Score(picks.scores),
        "neighbours": Count(picks.neighbours),
    }
    if picks.sharers.shape[2]:
        fields["shared_by"] = Text(items.names, picks.sharers)
    return Messages(items.users, head, "items", picks.items >= 0, fields)
