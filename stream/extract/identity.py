"""An id for every post, since the id is what makes a post that is enriched twice count once."""

from dataclasses import replace

from xxhash import xxh3_128_hexdigest

from stream.events.posts import Post


def identified(post: Post, *place: object) -> Post:
    """The same post read from the same `place` gets the same id. Two equal posts get two."""
    if post.id:
        return post
    described = repr((place, post.user, post.time, post.text, post.link, post.concepts))
    return replace(post, id=xxh3_128_hexdigest(described.encode()))
