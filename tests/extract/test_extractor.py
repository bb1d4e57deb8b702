import re
from collections import Counter
from pathlib import Path

import pytest

from stream.errors import StreamError
from stream.events.platforms.dispatch import Post
from stream.extract.extractor import Extractor
from stream.extract.media_topics import TOPICS
from stream.settings import Settings
from tests.extract.models import extractor
from tests.extract.site import STORIES


def labelled(name):
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def read_posts(texts, **fields):
    return extractor().read_posts([Post("ann", 0, text=text, **fields) for text in texts])


def of_kind(concepts, *kinds):
    return sorted(concept for concept in concepts if concept.partition(":")[0] in kinds)


def test_every_mention_counts_and_a_surname_counts_for_the_full_name():
    [concepts] = extractor().read_articles(["\n".join(STORIES["comet"])])
    assert Counter(concepts) == {
        "topic:science and technology": 1,
        "entity:Mara Quillon": 3,
        "type:person": 3,
        "entity:Halvard Institute": 2,
        "type:organization": 2,
        "entity:Norway": 1,
        "type:place": 1,
    }


def test_a_paragraph_longer_than_the_model_takes_is_read_up_to_the_word_limit():
    text = "The ferry left Norway on a cold grey Monday morning. " * 150
    assert extractor().read_articles([text])[0].count("entity:Norway") == 100


def test_names_keep_their_inner_punctuation_and_lose_the_possessive():
    [concepts] = read_posts(["We met Jean-Luc Varnholt at Tobin O'Harrow's house."])
    assert of_kind(concepts, "entity") == ["entity:Jean-Luc Varnholt", "entity:Tobin O'Harrow"]


def test_links_and_handles_are_not_read_as_names():
    post = "RT @Lisbon: off to #Norway with @Mara https://example.org/Portugal #Travel #Spain"
    assert of_kind(read_posts([post])[0], "entity") == ["entity:Norway"]


@pytest.mark.parametrize(
    "text", ["", " \n", "🎉🎉", "Ich habe heute keine Lust auf Arbeit und Regen", "今日は雨です"]
)
def test_text_that_the_models_cannot_read_gives_nothing(text):
    assert read_posts([text]) == extractor().read_articles([text]) == [[]]


def test_a_phrase_gets_a_topic_only_if_it_names_a_subject():
    empty = ["Worth a read", "This is a great read", "Breaking news", "Amazing story", "ICYMI"]
    for found in read_posts(empty), extractor().read_articles(empty):
        assert [of_kind(concepts, "topic") for concepts in found] == [[]] * len(empty)
    about = read_posts(["Great article about the election", "Worth a read: how vaccines work"])
    assert [concepts[0] for concepts in about] == ["topic:politics", "topic:health"]


def test_nearly_all_leads_get_their_topic():
    leads = labelled("topics.tsv")
    found = extractor().read_articles([text for _, text in leads])
    right = [
        each[0].startswith(f"topic:{name}") for (name, _), each in zip(leads, found, strict=True)
    ]
    assert len(TOPICS) == len({name for name, _ in leads}) == 17
    assert sum(right) >= 31


def test_neutral_posts_give_no_opinion_and_most_others_give_theirs():
    posts = labelled("opinions.tsv")
    found = read_posts([text for _, _, text in posts])
    right = 0
    for (view, name, text), concepts in zip(posts, found, strict=True):
        opinions = of_kind(concepts, "pro", "con")
        assert f"entity:{name}" in concepts, text
        assert opinions in ([], [f"{view}:{name}"]), text
        right += len(opinions)
    assert right >= 23


def test_one_post_can_be_for_one_entity_and_against_another():
    [concepts] = read_posts(["I love Corvane Air but Brindle Bank is terrible."])
    assert of_kind(concepts, "pro", "con") == ["con:Brindle Bank", "pro:Corvane Air"]


def test_the_opinions_in_an_article_or_a_retweet_are_not_the_users():
    texts = ["I love Corvane Air."]
    for [concepts] in extractor().read_articles(texts), read_posts(texts, own_text=False):
        assert of_kind(concepts, "pro", "entity") == ["entity:Corvane Air"]


def test_a_posts_stated_language_is_believed():
    assert read_posts(["Viva Portugal"], language="pt") == [[]]
    assert "entity:Portugal" in read_posts(["Off to Portugal"], language="en-GB")[0]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"entity_model": "/no/such/folder"}, "--entity-model /no/such/folder is no folder"),
        ({"entity_model": str(Path(__file__).parent)}, "config.json"),
        ({"entity_model": "sentence-transformers/all-MiniLM-L6-v2"}, "made for another task"),
        ({"languages": "en,english"}, '--languages: "english" is unknown'),
    ],
)
def test_a_wrong_setting_is_named(values, message):
    with pytest.raises(StreamError, match=re.escape(message)):
        Extractor(Settings(**values))
