import pytest

from stream.events.links import canonical
from stream.events.text import scan


@pytest.mark.parametrize(
    "word",
    ["AI", "café", "cafe\u0301", "हिन्दी", "東京", "مصر", "می\u200cروم", "ไทย", "2025年", "a_b"],
)
def test_hashtag_in_any_script_is_taken_whole(word):
    assert scan(f"(#{word}), \uff03{word}!")[0] == [f"tag:{word}"] * 2


@pytest.mark.parametrize(
    "text", ["#1", "C#sharp", "&#x27;", "#cut…", "#\ufe0f\u20e3a", "$5", "US$ab", "ann@example.org"]
)
def test_lookalikes_give_no_concept(text):
    assert scan(text) == ([], [])


def test_mentions_cashtags_and_links_end_before_punctuation():
    text = "@ann, @bob.example.org. @cy@example.social $BRK.B $X. (https://example.org/a#b) "
    assert scan(text + "https://example.org/A_(b). https://example.org/cu…") == (
        [
            *("mention:ann", "mention:bob.example.org", "mention:cy@example.social"),
            *("stock:BRK.B", "stock:X"),
        ],
        ["https://example.org/a", "https://example.org/A_(b)"],
    )


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("HTTPS://Example.org:443/a/../B?utm_source=x#top", "https://example.org/B"),
        (
            "https://example.org/?id=5&fbclid=1&q=a%20b&si=2",
            "https://example.org/?id=5&q=a%20b&si=2",
        ),
        ("https://youtu.be/abc?si=1&t=5", "https://youtu.be/abc?t=5"),
        ("https://ann:secret@example.org/#/page", "https://example.org/#/page"),
        ("https://bücher.example/é", "https://xn--bcher-kva.example/%C3%A9"),
        ("javascript:alert(1)", None),
        ("https://", None),
        ("https://example.org/" + "x" * 2048, None),
    ],
    ids=range(8),
)
def test_link_has_one_spelling(link, expected):
    assert canonical(link) == expected
