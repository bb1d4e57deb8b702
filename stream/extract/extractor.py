"""The three models together: from texts to concepts."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from cachetools import LRUCache
from py3langid.langid import MODEL_FILE, LanguageIdentifier
from xxhash import xxh3_128_digest

from stream.errors import StreamError
from stream.events.platforms.dispatch import Post
from stream.extract.checkpoint import load_checkpoint
from stream.extract.encoder import Network
from stream.extract.entities import Entities, Mention
from stream.extract.media_topics import MediaTopics
from stream.extract.opinions import ENTAILMENT, Opinions
from stream.settings import Settings

# A few words could be in many languages, so a text has the benefit of this much doubt.
_MIN_ODDS = 0.1
# Links, handles, cashtags and runs of hashtags are no prose, and give concepts of their own.
_MARKUP = re.compile(r"\bhttps?://\S+|^RT\b|(?<!\S)(?:@\S+|\$[A-Za-z]\S*|#\S+(?:\s+#\S+)+)")
_WORD = re.compile(r"\S{1,40}")  # a script without spaces is counted in pieces
_TEXTS_REMEMBERED = 5000
_MAX_OPINIONS = 5  # each costs a pass or two over the post
# A few words land near some topic by chance more easily than an article does.
_ARTICLE_NEARNESS, _POST_NEARNESS = 0.15, 0.3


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


class _Reading(NamedTuple):
    topics: list[str]
    mentions: list[Mention]

    @property
    def concepts(self) -> list[str]:
        concepts = [f"topic:{topic}" for topic in self.topics]
        for mention in self.mentions:
            concepts += f"entity:{mention.name}", f"type:{mention.type}"
        return concepts


class Extractor:
    """Loads the models, which takes seconds and at first a download. Raises StreamError."""

    def __init__(self, settings: Settings) -> None:
        self._words = settings.article_words
        self._readings: LRUCache[bytes, _Reading] = LRUCache(_TEXTS_REMEMBERED)
        self._languages = Languages(settings.languages)
        self._entities = Entities(_network(settings, "entity", label="O"))
        self._topics = MediaTopics(_network(settings, "topic"))
        self._opinions = (
            Opinions(_network(settings, "sentiment", ENTAILMENT)) if settings.sentiment else None
        )

    def read_articles(self, texts: Sequence[str]) -> list[list[str]]:
        """For each text, `topic:` concepts, and `entity:` and `type:` once for every mention."""
        readings = self._read([self._opening(text) for text in texts], _ARTICLE_NEARNESS)
        return [reading.concepts for reading in readings]

    def read_posts(self, posts: Sequence[Post]) -> list[list[str]]:
        """The same for each post's text, after `pro:` and `con:` if it is the user's own."""
        texts = [self._prose(post) for post in posts]
        readings = self._read(texts, _POST_NEARNESS)
        found = [reading.concepts for reading in readings]
        if self._opinions:
            asked = [
                (number, name)
                for number, reading in enumerate(readings)
                for name in list(dict(reading.mentions))[:_MAX_OPINIONS]
                if posts[number].own_text
            ]
            views = self._opinions.find([(texts[number], name) for number, name in asked])
            for (number, name), view in zip(asked, views, strict=True):
                if view:
                    found[number].insert(0, f"{view}:{name}")
        return found

    def _read(self, texts: list[str], nearness: float) -> list[_Reading]:
        """Retweets, and short links to one article, bring the same text again and again."""
        keys = {text: xxh3_128_digest(f"{nearness} {text}".encode()) for text in texts}
        known = {text: self._readings[key] for text, key in keys.items() if key in self._readings}
        if new := [text for text in keys if text not in known and self._languages.readable(text)]:
            readings = map(
                _Reading, self._topics.find(new, nearness), self._entities.find(new), strict=False
            )
            for text, reading in zip(new, readings, strict=True):
                known[text] = self._readings[keys[text]] = reading
        return [known.get(text, _Reading([], [])) for text in texts]

    def _prose(self, post: Post) -> str:
        if post.language and not self._languages.includes(post.language):
            return ""
        return _MARKUP.sub("", self._opening(post.text)).replace("#", "").strip()

    def _opening(self, text: str) -> str:
        last = next(islice(_WORD.finditer(text), self._words - 1, None), None)
        return text[: last.end()] if last else text


def _network(settings: Settings, job: str, label: str | None = None) -> Network:
    """The model for a job. One that is fit for it has `label` among its outputs."""
    flag, name = f"--{job}-model", getattr(settings, f"{job}_model")
    checkpoint = load_checkpoint(name, flag)
    labels = [each.lower() for each in checkpoint.config.get("id2label", {}).values()]
    if label and label.lower() not in labels:
        raise StreamError(
            f"{flag} {name} is made for another task: it has no label {label}. "
            f"Name a model like {Settings.model_fields[f'{job}_model'].default}."
        )
    return Network(checkpoint, threads=settings.threads, quantise=settings.quantise)
