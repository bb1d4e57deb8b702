"""Whether a post is for or against an entity that it names.

A sentiment classifier gives one verdict for a whole text, and takes bad news for a bad opinion.
An entailment model is asked about each entity instead, and can answer that neither view follows.
"""

import re
from collections.abc import Sequence

from stream.extract.encoder import Network

_CLAIMS = {"pro": "I think {} is great.", "con": "I have a bad opinion of {}."}
_MIN_CHANCE = 0.5
ENTAILMENT = "entailment"


class Opinions:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._entailed = [label.lower() for label in network.labels].index(ENTAILMENT)

    def find(self, questions: Sequence[tuple[str, str]]) -> list[str | None]:
        """For each (text, entity): pro, con, or None if the text implies neither view, or both."""
        pairs = [
            (text, claim.format(name)) for text, name in questions for claim in _CLAIMS.values()
        ]
        views: list[list[str]] = [[] for _ in questions]
        for place, states in self._network.states(self._network.tokenize(pairs)):
            if self._network.text_chances(states)[self._entailed] >= _MIN_CHANCE:
                question, claim = divmod(place, len(_CLAIMS))
                views[question].append(list(_CLAIMS)[claim])
        return [
            held[0] if len(held) == 1 and not _is_quoted(name, text) else None
            for held, (text, name) in zip(views, questions, strict=True)
        ]


def _is_quoted(name: str, text: str) -> bool:
    """The model mistakes a quoted speaker's feelings for the writer's view of the speaker."""
    return bool(re.search(rf"{re.escape(name)}(:| says| said| tells| told)\s", text, re.IGNORECASE))
