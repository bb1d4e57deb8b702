"""The concepts and the link that a post's text spells out, in any script."""

import re
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import normalize

import regex

from stream.events.limits import MAX_CONCEPTS, MAX_NAME_LENGTH
from stream.events.links import canonical

# Here \w takes in combining marks and joiners, which Indic and Persian words need. A word that
# runs into an ellipsis was cut off.
_TOKEN = regex.compile(
    r"""
      (?P<link>   (?i:https?)://[^\s<>"“”«»\u3001\u3002\uff0c\uff08\uff09「」]++ )
    | (?<![\w&/]) (?:
        [\#\uff03] (?!\p{M}) (?=[\d_]*+\p{L})
          (?P<tag> \w++ (?:[·・\u0f0b\u05be\u05f3\u05f4]\w++)*+ )
      | [@\uff20] (?P<mention> (?a: \w++ (?:[.-]\w++)*+ (?:@\w++ (?:[.-]\w++)++)?+ ) )
      | \$ (?P<stock> [A-Za-z]{1,6}+ (?:[._][A-Za-z]{1,2}\b)?+ ) (?![\w$])
    ) (?!…)
    """,
    regex.VERBOSE,
)


# A reaction picture is no news. Bluesky's picker posts one as a link card.
_GIF = re.compile(
    r"https?://(?:(?:[^/]+\.)?(?:tenor|giphy|klipy)\.com/|[^/]+/[^?#]*\.gifv?(?:[?#]|$))", re.I
)
_LONG_TEXT = 5000
# What `normalise` makes of a byte of UTF-8 at most: U+FDFA, of three, is a phrase of 18 characters.
MOST_CHARACTERS_A_BYTE = 6


def article(link: str | None) -> str | None:
    """A post's link as an item, or None if it cannot be one."""
    return found if (found := canonical(link)) and not _GIF.match(found) else None


def normalise(concept: str) -> str:
    return normalize("NFKC", concept).casefold().strip()


def fits(concept: str) -> bool:
    """Whether a concept is within the limit once normalised."""
    # Composing is the slow half of NFKC, and makes one character of four at most.
    if len(normalize("NFKD", concept).strip()) > 4 * MAX_NAME_LENGTH:
        return False
    return len(normalise(concept)) <= MAX_NAME_LENGTH


def distinct(concepts: Iterable[str]) -> tuple[str, ...]:
    """A post's concepts, each once. A post is not refused for having too many or too long ones."""
    found = map(normalise, concepts)
    sound = (name for name in found if len(name) <= MAX_NAME_LENGTH and not name.endswith(":"))
    return tuple(dict.fromkeys(sound))[:MAX_CONCEPTS]


def scan(text: str) -> tuple[list[str], list[str]]:
    """The hashtags, mentions and cashtags as concepts, and the canonical links."""
    concepts, links = (_scan_long if len(text) > _LONG_TEXT else _scan)(text)
    return concepts.copy(), links.copy()


def _scan(text: str) -> tuple[list[str], list[str]]:
    concepts, links = [], []
    for token in _TOKEN.finditer(text):
        kind = str(token.lastgroup)
        if kind != "link":
            concepts.append(f"{kind}:{token[kind]}")
        elif not token[0].endswith("…") and (link := article(_without_punctuation(token[0]))):
            links.append(link)
    return concepts, links


# A table of views may repeat a whole article in each of its rows.
_scan_long = lru_cache(maxsize=16)(_scan)


def _without_punctuation(link: str) -> str:
    """A closing bracket belongs to the link only if the link opened it."""
    return link.rstrip(".,;:!?'*]" if "(" in link else ".,;:!?'*])")
