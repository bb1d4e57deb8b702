"""Keeping text from models that cannot read it: an English model sees names all over German."""

from collections.abc import Sequence

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from stream.errors import StreamError

# A few words could be in many languages, so a text has the benefit of this much doubt.
_MIN_ODDS = 0.1


class Languages:
    def __init__(self, known: Sequence[str]) -> None:
        self._known = [code.lower() for code in known]
        self._identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
        if unknown := sorted(set(self._known) - set(self._identifier.labels)):
            raise StreamError(f'--languages: "{unknown[0]}" is unknown. Use codes such as en,de.')

    def includes(self, tag: str) -> bool:
        return tag.partition("-")[0].lower() in self._known

    def readable(self, text: str) -> bool:
        if not any(map(str.isalpha, text)):
            return False
        chances = dict(self._identifier.rank(text))
        return any(chances[code] >= _MIN_ODDS * max(chances.values()) for code in self._known)
