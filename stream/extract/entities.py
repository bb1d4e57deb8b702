"""Named entities: each mention of a person, place, organisation or other name in a text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import NamedTuple

import regex

from stream.extract.checkpoint import Floats
from stream.extract.encoder import MAX_TOKENS, Network, Tokens

# Words as in the models' training data: O'Neill and AT&T are one each, and "Norway's" is not.
_WORD = regex.compile(r"\w+(?:(?:[-&.]|['\N{RIGHT SINGLE QUOTATION MARK}](?![sS]\b))\w+)*|\S")
_NAME = regex.compile(r"\w.*\w")
_TYPES = {"PER": "person", "ORG": "organization", "LOC": "place", "MISC": "other"}
_MIN_CHANCE = 0.6
_MAX_NAME_LENGTH = 100
# Whole sentences are read together up to about this many tokens.
_PASSAGE_TOKENS = 128


class Mention(NamedTuple):
    name: str
    type: str


class _Word(NamedTuple):
    start: int
    end: int
    ids: Sequence[int]


@dataclass
class _Span:
    start: int
    end: int
    type: str
    chances: list[float]


class Entities:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._opening, self._closing = network.tokenize([""])[0].ids

    def find(self, texts: Sequence[str]) -> list[list[Mention]]:
        """Each text's mentions in their order, repeats included."""
        passages = [(n, words) for n, text in enumerate(texts) for words in self._passages(text)]
        tokens = [self._tokens(words) for _, words in passages]
        states = self._network.states(tokens, [_first_tokens(words) for _, words in passages])
        chances = {place: self._network.token_chances(each) for place, each in states}
        found: list[list[Mention]] = [[] for _ in texts]
        for place, (number, words) in enumerate(passages):
            for span in self._spans(words, chances[place]):
                written = _NAME.search(" ".join(texts[number][span.start : span.end].split()))
                name = written[0].replace("\N{RIGHT SINGLE QUOTATION MARK}", "'") if written else ""
                sure = sum(span.chances) / len(span.chances) >= _MIN_CHANCE
                if sure and len(name) <= _MAX_NAME_LENGTH and any(map(str.isalpha, name)):
                    found[number].append(Mention(name, _TYPES.get(span.type, span.type.lower())))
        return [_in_full(mentions) for mentions in found]

    def _passages(self, text: str) -> Iterator[list[_Word]]:
        """The text in runs that fit the network, cut at the ends of lines and sentences."""
        matches = list(_WORD.finditer(text))
        # Tokenised word by word, because the tokenizer does not say where its tokens came from.
        pieces = self._network.tokenize([f" {match[0]}" for match in matches], bare=True)
        passage: list[_Word] = []
        size = 0
        for match, (ids, _) in zip(matches, pieces, strict=True):
            if not 0 < len(ids) < _PASSAGE_TOKENS:
                continue
            gap = text[passage[-1].end - 1 : match.start()] if passage else ""
            ended = "\n" in gap or (size >= _PASSAGE_TOKENS and gap == ". ")
            if ended or size + len(ids) > MAX_TOKENS - 2:
                yield passage
                passage, size = [], 0
            passage.append(_Word(*match.span(), ids))
            size += len(ids)
        if passage:
            yield passage

    def _tokens(self, words: list[_Word]) -> Tokens:
        ids = [self._opening, *chain.from_iterable(word.ids for word in words), self._closing]
        return Tokens(ids, [0] * len(ids))

    def _spans(self, words: list[_Word], chances: Floats) -> list[_Span]:
        """A word has its first token's label: O, B-TYPE to begin a name or I-TYPE to go on."""
        spans: list[_Span] = []
        before = "O"
        for word, row in zip(words, chances, strict=True):
            label = self._network.labels[row.argmax()]
            if label != "O":
                # The chance of being in a name at all: doubt about its type drops no entity.
                chance = 1 - float(row[self._network.labels.index("O")])
                joined = before != "O" and (label[0] == "I" or word.start == spans[-1].end)
                if not joined:
                    spans.append(_Span(word.start, word.end, label[2:], []))
                spans[-1].end = word.end
                spans[-1].chances.append(chance)
            before = label
        return spans


def _first_tokens(words: list[_Word]) -> list[int]:
    return list(accumulate((len(word.ids) for word in words[:-1]), initial=1))


def _in_full(mentions: list[Mention]) -> list[Mention]:
    """News names a person in full once and by surname after that. Both are the same entity."""
    people = {mention for mention in mentions if mention.type == "person" and " " in mention.name}
    surnames = Counter(person.name.split()[-1] for person in people)
    full = {person.name.split()[-1]: person for person in people}
    return [full[each.name] if surnames[each.name] == 1 else each for each in mentions]
