"""The IPTC's 17 top-level Media Topics, chosen by the nearness of sentence embeddings."""

import re
from collections.abc import Sequence

import numpy as np

from stream.extract.checkpoint import Floats
from stream.extract.encoder import Network

# The names are the IPTC's. The subjects that stand for each are ours.
TOPICS = {
    "arts, culture, entertainment and media": "a new film, actors and the box office; "
    "a band, singer, album or concert; a novel and its author; a museum exhibition of paintings; "
    "a television series; theatre, opera and dance; newspapers and broadcasters",
    "conflict, war and peace": "troops, air strikes and fighting at the front; a terrorist attack; "
    "ceasefire and peace talks; riots, rebels and a military coup",
    "crime, law and justice": "police arrest a suspect; a trial, verdict and prison sentence; "
    "murder, robbery and fraud; a judge rules on a lawsuit",
    "disaster, accident and emergency incident": "an earthquake or flood kills people; "
    "a plane, train or road crash; firefighters battle a fire or explosion; "
    "rescuers search for survivors",
    "economy, business and finance": "a company's profit, revenue and sales; "
    "shares, investors and the stock market; inflation, interest rates and the central bank; "
    "a merger or takeover; trade, exports and tariffs",
    "education": "schools, teachers and pupils; universities, students and tuition fees; "
    "exams and the curriculum",
    "environment": "climate change and carbon emissions; pollution of rivers, seas and air; "
    "wildlife conservation, forests and endangered species; recycling and renewable energy",
    "health": "a disease outbreak and vaccines; hospitals, doctors and patients; "
    "a drug or treatment for cancer; mental health and nutrition",
    "human interest": "a heart-warming story about a pet; a birthday, wedding or anniversary; "
    "an odd or amusing tale; a royal or celebrity family",
    "labour": "workers and their trade union go on strike; wages, pensions and working conditions; "
    "job cuts and unemployment",
    "lifestyle and leisure": "travel and holiday tips; recipes, cooking and restaurants; "
    "gardening, home decoration and fashion; hobbies, board games and video games",
    "politics": "an election campaign, candidates and voters; parliament votes on a bill; "
    "the president, prime minister and government; diplomacy and foreign relations",
    "religion": "church, mosque, temple and synagogue; faith, prayer and pilgrimage; "
    "the pope, bishops and religious leaders",
    "science and technology": "scientists publish a discovery; spacecraft, telescopes and planets; "
    "artificial intelligence, software and computers; smartphones and gadgets; "
    "physics, biology and fossils",
    "society": "poverty, homelessness and welfare; immigration and refugees; "
    "racism, discrimination and equal rights; families, ageing and population; "
    "charities and volunteers",
    "sport": "a football match, goals and the league; a tennis or golf tournament; "
    "athletes win medals at a championship; a basketball, baseball or cricket team and its coach; "
    "a cycling or motor race",
    "weather": "the weather forecast of rain, wind and sunshine; a heatwave, frost or snow; "
    "a storm warning",
}

# What people say of a link, or to each other, whatever the subject.
_NO_SUBJECT = (
    "worth reading; you should read this; a good read; a great piece, recommended; "
    "read the full story; an interesting article; a thoughtful analysis; "
    "what an incredible story; take a look at this; watch this; "
    "click the link; share this; in case you missed it, icymi; my new post is out "
    "now; just posted; breaking; the latest news and headlines; top stories of the day; home page; "
    "something to think about; so true, I agree; unbelievable, wow; how sad; thanks, everyone; "
    "hello and good morning; have a nice day; the best thing I saw this week"
)
_FEW_WORDS = 15  # a longer text is about something
_LONGER_WORD = re.compile(r"\w{4,}")
_CLEARLY_NEARER = 0.02
_TELLING_WORD = 0.45  # how near to a topic a word must be by itself, to give a phrase a subject

_RUNNER_UP = 0.9  # a second topic is kept if it is nearly as near as the first


class MediaTopics:
    def __init__(self, network: Network) -> None:
        self._network = network
        subjects = [self._embed(listed.split("; ")) for listed in TOPICS.values()]
        # Half way to its topic's centre, a subject is still specific but less swayed by one word.
        self._subjects = [_unit(each + _unit(each.mean(axis=0))) for each in subjects]
        self._no_subject = self._embed(_NO_SUBJECT.split("; "))

    def find(self, texts: Sequence[str], floor: float) -> list[list[str]]:
        """Up to two topics for each text, by its opening, with a cosine of at least `floor`."""
        return [
            found
            if (found := self._nearest(vector, floor)) and self._has_subject(text, vector)
            else []
            for text, vector in zip(texts, self._embed(texts), strict=True)
        ]

    def _has_subject(self, text: str, vector: Floats) -> bool:
        """Not so "Worth a read", though it is near to books, unlike "A good read on voting"."""
        if len(text.split(maxsplit=_FEW_WORDS)) > _FEW_WORDS or self._is_topical(vector, 0):
            return True
        words = _LONGER_WORD.findall(text)
        return bool(words) and any(self._is_topical(w, _TELLING_WORD) for w in self._embed(words))

    def _is_topical(self, vector: Floats, floor: float) -> bool:
        empty = float((self._no_subject @ vector).max())
        return max(self._nearness(vector)) >= max(floor, empty - _CLEARLY_NEARER)

    def _nearness(self, vector: Floats) -> list[float]:
        return [float((subjects @ vector).max()) for subjects in self._subjects]

    def _nearest(self, vector: Floats, floor: float) -> list[str]:
        best = sorted(zip(self._nearness(vector), TOPICS, strict=True), reverse=True)[:2]
        return [name for near, name in best if near >= max(floor, _RUNNER_UP * best[0][0])]

    def _embed(self, texts: Sequence[str]) -> Floats:
        states = self._network.states(self._network.tokenize(texts))
        means = {place: each.mean(axis=0) for place, each in states}
        return _unit(np.array([means[place] for place in range(len(texts))], np.float32))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
