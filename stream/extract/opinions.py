"""Whether a post is for or against an entity that it names.

A sentiment classifier gives one verdict for a whole text, and takes bad news for a bad opinion.
An entailment model is asked about each entity instead, and can answer that neither view follows.
"""

import re
from collections.abc import Sequence

from stream.extract.encoder import Network

_CON, _PRO = "I have a bad opinion of {}.", "I think {} is great."
_MIN_CHANCE = 0.5
# Praise contradicts a bad opinion, so a post that is this likely neutral on it holds neither view.
_NEUTRAL_CHANCE = 0.75
ENTAILMENT = "entailment"


class Opinions:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._labels = [label.lower() for label in network.labels]

    def find(self, questions: Sequence[tuple[str, str]]) -> list[str | None]:
        """For each (text, entity): pro, con, or None if the text implies neither view, or both."""
        asked = [(text, name) for text, name in questions if not _is_quoted(name, text)]
        against = self._ask(_CON, list(dict.fromkeys(asked)))
        unsettled = [q for q, said in against.items() if said.get("neutral", 0) < _NEUTRAL_CHANCE]
        views = {}
        for question, said in self._ask(_PRO, unsettled).items():
            pro, con = (each[ENTAILMENT] >= _MIN_CHANCE for each in (said, against[question]))
            if pro != con:
                views[question] = "pro" if pro else "con"
        return [views.get(question) for question in questions]

    def _ask(
        self, claim: str, questions: list[tuple[str, str]]
    ) -> dict[tuple[str, str], dict[str, float]]:
        """For each, the chance of each label: that the text implies the claim, and the others."""
        pairs = self._network.tokenize([(text, claim.format(name)) for text, name in questions])
        return {
            questions[place]: dict(
                zip(self._labels, self._network.text_chances(first), strict=True)
            )
            for place, first in self._network.states(pairs, [[0]] * len(pairs))
        }


def _is_quoted(name: str, text: str) -> bool:
    """The model mistakes a quoted speaker's feelings for the writer's view of the speaker."""
    return bool(re.search(rf"{re.escape(name)}(:| says| said| tells| told)\s", text, re.IGNORECASE))
