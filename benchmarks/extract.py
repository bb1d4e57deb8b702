"""The extractor's speed on one thread: articles and posts a second, with the default models.

    python benchmarks/extract.py                                the defaults
    python benchmarks/extract.py quantise=false                 other settings
    python benchmarks/extract.py posts=tweets.jsonl             your own posts, in any format

Times are CPU time, so the figures are for each core. The texts are otherwise invented. All differ,
so that no cache helps. An article's time includes taking its text from the HTML, but no network.
"""

import json
import random
import sys
import time
from itertools import batched
from pathlib import Path
from typing import Any

from stream.events.platforms.dispatch import Post, read_posts
from stream.extract.enricher import POSTS_A_STEP
from stream.extract.extractor import Extractor
from stream.extract.fetcher import Page
from stream.extract.pages import read_article
from stream.settings import Settings

ARTICLES, WORDS_AN_ARTICLE, POSTS = 12, 500, 96

NAMES = {
    "person": ["Mara Quillon", "Tobin Ashgrove", "Edda Varnholt", "Ilse Penhallow"],
    "body": ["Corvane Air", "Brindle Bank", "the Halvard Institute", "Norvia Rail"],
    "place": ["Lisbon", "Norway", "Kenya", "Osaka", "Chile"],
}
SENTENCES = [
    "{person} told reporters on Tuesday that {body} would open {n} offices in {place} next year.",
    "The decision follows {n} months of talks, in which neither side would move on the price.",
    "Critics say that the plan leaves {n} smaller towns without any service at all.",
    "A report by {body} found that costs had risen by {n} per cent since the work began.",
    "It was not clear how many of the {n} people who applied would be offered a place.",
    "Officials in {place} expect a final answer within {n} days, although it may take longer.",
]


def _sentence(rng: random.Random) -> str:
    names = {slot: rng.choice(choices) for slot, choices in NAMES.items()}
    return rng.choice(SENTENCES).format(n=rng.randrange(2, 1000), **names)


def _page(rng: random.Random) -> Page:
    paragraphs: list[str] = []
    while len(" ".join(paragraphs).split()) < WORDS_AN_ARTICLE:
        paragraphs.append(f"{_sentence(rng)} {_sentence(rng)}")
    menu = "".join(f'<li><a href="/{n}">Section {n}</a></li>' for n in range(300))
    body = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    html = f"<html><body><nav><ul>{menu}</ul></nav><article>{body}</article></body></html>"
    return Page(html.encode(), "text/html; charset=utf-8", "https://example.org/story")


def _posts_in(path: str) -> list[Post]:
    lines, options = Path(path).read_bytes().splitlines(), Settings().read_options
    found = (each for line in lines for each in read_posts(line, time.time(), options, None))
    return list(
        {each.text: each for each in found if isinstance(each, Post) and each.text}.values()
    )


def measure(posts: str | None = None, **settings: Any) -> dict[str, float]:
    rng = random.Random(1)
    pages = [_page(rng) for _ in range(ARTICLES)]
    read = _posts_in(posts) if posts else [Post("a", 0, text=_sentence(rng)) for _ in range(POSTS)]
    extractor = Extractor(Settings(**{"threads": 1} | settings))

    began = time.process_time()
    found = [extractor.read_articles([read_article(page).text])[0] for page in pages]
    between = time.process_time()
    for step in batched(read, POSTS_A_STEP, strict=False):
        extractor.read_posts(step)
    ended = time.process_time()
    return {
        "articles_per_second": round(ARTICLES / (between - began), 2),
        "posts_per_second": round(len(read) / (ended - between), 1),
        "concepts_per_article": round(sum(map(len, found)) / ARTICLES, 1),
    }


if __name__ == "__main__":
    print(json.dumps(measure(**dict(argument.split("=", 1) for argument in sys.argv[1:]))))
