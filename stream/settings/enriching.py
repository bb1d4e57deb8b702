"""The settings of `enrich` and `feed`."""

from ipaddress import ip_network
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from stream.settings.values import Duration, Names, Section, setting


def _networks(networks: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(str(ip_network(network)) for network in networks)
    except ValueError:
        raise ValueError("should be addresses or networks, such as 10.1.0.0/16") from None


def _websocket_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.port == 0 or parts.fragment:
        raise ValueError("should be a URL such as wss://HOST/subscribe")
    return url


class Feeding(Section):
    jetstream: Annotated[str, AfterValidator(_websocket_url)] = setting(
        "wss://jetstream1.us-east.bsky.network/subscribe", "The Jetstream that `feed` follows."
    )


class Enriching(Feeding):
    entity_model: str = setting(
        "dslim/bert-base-NER", "Named-entity model: a name on Hugging Face, or a folder."
    )
    topic_model: str = setting(
        "sentence-transformers/all-MiniLM-L6-v2", "Sentence-embedding model that picks topics."
    )
    sentiment_model: str = setting(
        "cross-encoder/nli-MiniLM2-L6-H768", "Entailment (NLI) model that finds opinions."
    )
    languages: Names = setting("en", "Languages that the models read, with commas.")
    sentiment: bool = setting(True, "Add pro: and con: for a post's opinions of its entities.")
    quantise: bool = setting(True, "Run the models with 8-bit weights.")
    article_words: int = setting(1000, "Words of an article that are read.", ge=1, le=10_000)
    fetch: bool = setting(True, "Fetch linked articles; else read only what the post holds.")
    fetch_timeout: Duration = setting("10s", "How long a site may take to send a page.", gt=0)
    fetch_per_host: int = setting(2, "Requests to one host at a time.", ge=1, le=16)
    fetch_expiry: Duration = setting("6h", "How long an article is remembered.")
    fetch_private: Annotated[Names, AfterValidator(_networks)] = setting(
        (), "Private networks that links may lead to, such as 10.1.0.0/16; else none."
    )
