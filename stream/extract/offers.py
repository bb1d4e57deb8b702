"""Telling an offer to subscribe, or a payment form, from the story around it. English only."""

import re
from itertools import groupby

_TERMS = re.compile(
    r"""\b(?:
        subscri(?=[bp]) | membership | become\ a\ member | (?:free|your|the)\ trial | unlock
      | (?:unlimited|full|digital)\ access | (?:continue|keep)\ reading | this\ (?:article|story)
      | full\ (?:article|story) | (?:sign|log)\ ?in\b | an\ account | (?:a|your)\ plan\b
      | cancel | renew(?!able) | bill(?=ed|ing) | checkout | expir | terms\ (?:and|of|&)\b
      | pay\b | payment | card\b | paypal | visa\b | mastercard | amex\b | american\ express
      | \d+\ ?(?:a|per|/)\ ?(?:week|month|year)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_TO_THE_READER = re.compile(
    r"\b(?:[Yy]our?|[Ww]e|[Oo]ur|Subscribe|Register|Unlock|Choose|Select|Enter|Cancel"
    r"|Pay (?:by|with)|(?:Sign|Log) ?in|(?:Continue|Keep) reading)\b"
)
_QUOTATION = re.compile(r'["“][^"“”]*["”]')
_CHARACTERS_A_TERM = 150
_TERMS_AN_OFFER = 4
_SHORT_LINE = 60  # a label, a price or a button


def without_offers(text: str, subject: str) -> str:
    """A story about paying names the firms and the prices too, but does not address the reader.

    Terms that are in the `subject`, the page's own summary, are the story's and count for nothing.
    """
    own = _terms(subject)

    def may_sell(line: str) -> bool:
        least = max(2, len(line) / _CHARACTERS_A_TERM)
        return len(line) < _SHORT_LINE or len(_terms(line) - own) >= least

    kept: list[str] = []
    for doubtful, run in groupby(text.split("\n"), may_sell):
        lines = list(run)
        passage = _QUOTATION.sub("", " ".join(lines))
        is_offer = len(_terms(passage) - own) >= _TERMS_AN_OFFER and _TO_THE_READER.search(passage)
        if not (doubtful and is_offer):
            kept += lines
    return "\n".join(kept)


def _terms(text: str) -> set[str]:
    return {term.lower() for term in _TERMS.findall(text)}
