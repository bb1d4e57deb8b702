import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from stream.pipeline.messages.layouts import list_messages
from stream.pipeline.messages.render import CHUNK_MESSAGES, Count, Messages
from stream.pipeline.neighbours import Lists
from stream.timeline.window import Window

WINDOW = Window(end=20_090, length=64, seconds=86_400)


def lists_of(similar, top=3):
    """Lists from {user: [(neighbour, score, because)]}."""
    users = sorted(similar)
    reasons = sorted({c for entries in similar.values() for *_, cs in entries for c in cs})
    shape = (len(users), top)
    neighbours, scores, because = np.full(shape, -1), np.zeros(shape), np.full((*shape, 3), -1)
    for row, user in enumerate(users):
        for rank, (other, score, concepts) in enumerate(similar[user]):
            neighbours[row, rank], scores[row, rank] = users.index(other), score
            because[row, rank, : len(concepts)] = [reasons.index(c) for c in concepts]
    users, reasons = pa.array(users, pa.string()), pa.array(reasons, pa.string())
    withheld = np.zeros(len(users))
    return Lists("multiscale", users, users, neighbours, scores, because, reasons, withheld)


def messages(lists, final=True, **options):
    chunks = list_messages(lists, WINDOW, final=final, revision=42).render(**options)
    return [pair for chunk in chunks for pair in zip(*chunk, strict=True)]


def test_messages_are_compact_json_in_the_documented_order():
    ann = [("bob", 0.831254, ["entity:nasa", "tag:ai"]), ("cy", 0.000001, ["tag:ai"])]
    fields = (
        b'"window_start":"2024-10-30T00:00:00Z","window_end":"2025-01-02T00:00:00Z",'
        b'"final":false,"revision":42,"similarity":"multiscale"'
    )
    similar = (
        b'{"user":"bob","score":0.831254,"because":["entity:nasa","tag:ai"]},'
        b'{"user":"cy","score":0.000001,"because":["tag:ai"]}'
    )
    assert messages(lists_of({"ann": ann, "bob": [], "cy": []}), final=False)[:2] == [
        (b"ann", b'{"user":"ann",%b,"similar":[%b]}' % (fields, similar)),
        (b"bob", b'{"user":"bob",%b,"similar":[]}' % fields),
    ]


TEXT = st.text(st.sampled_from('"\\\n\0\x1f\x7f\u2028é😀a') | st.characters(codec="utf-8"))


@given(st.lists(TEXT, min_size=1, max_size=5, unique=True), st.integers(1, 3), st.data())
def test_any_text_and_score_survive(users, top, data):
    score = st.integers(1, 10**6).map(lambda millionths: millionths / 10**6)
    entry = st.tuples(st.sampled_from(users), score, st.lists(TEXT, min_size=1, max_size=3))
    similar = {user: data.draw(st.lists(entry, max_size=top)) for user in users}
    read = {key.decode(): json.loads(value) for key, value in messages(lists_of(similar, top))}
    assert all(message["user"] == key for key, message in read.items())
    assert {user: [tuple(e.values()) for e in read[user]["similar"]] for user in read} == similar


def test_chosen_rows_come_in_the_given_order_across_chunks():
    lists = lists_of({f"u{n:05}": [("u00000", 1.0, ["a"])] for n in range(2 * CHUNK_MESSAGES + 9)})
    everyone = messages(lists)
    assert messages(lists, rows=np.arange(len(everyone))[::-2]) == everyone[::-2]
    assert messages(lists, rows=np.arange(0)) == messages(lists_of({})) == []


def test_narrow_counts_are_written_for_more_users_than_their_type_holds():
    users, counts = pa.array(map(str, range(2**15))), np.full((2**15, 1), 7, np.int16)
    *_, (_, values) = Messages(users, {"a": 1}, "items", counts > 0, {"n": Count(counts)}).render()
    assert values[-1] == b'{"user":"32767","a":1,"items":[{"n":7}]}'


def content_digests(lists):
    return list_messages(lists, WINDOW).digests()


def digest_of_ann(entries, top=3, **others):
    lists = lists_of({"ann": entries, "bob": [], "cy": []} | others, top)
    return content_digests(lists)[lists.users.to_pylist().index("ann")]


def test_digest_changes_with_every_part_of_a_list():
    variants = [
        [],
        [("bob", 0.5, ["a", "b"])],
        [("cy", 0.5, ["a", "b"])],
        [("bob", 0.500001, ["a", "b"])],
        [("bob", 0.5, ["b", "a"])],
        [("bob", 0.5, ["a"])],
        [("bob", 0.5, ["a", "b"]), ("cy", 0.5, ["a"])],
        [("bob", 0.5, ["a"]), ("cy", 0.5, ["a", "b"])],
    ]
    assert len(set(map(digest_of_ann, variants))) == len(variants)


def test_digest_does_not_depend_on_numbering_or_padding():
    entries = [("bob", 0.5, ["m", "n"])]
    assert digest_of_ann(entries) == digest_of_ann(entries, top=9, al=[("cy", 0.1, ["a"])])
    lists = lists_of({"ann": entries, "bob": []})
    renamed = replace(lists, names=pa.array(["ann", "rob"]))
    assert content_digests(lists)[0] != content_digests(renamed)[0]
