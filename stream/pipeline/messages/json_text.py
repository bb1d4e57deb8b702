"""JSON written a column at a time."""

import json

import pyarrow as pa
import pyarrow.compute as pc

compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def quoted(texts: pa.Array) -> pa.Array:
    """Texts as JSON strings, with no limit on their total size. A null stays null."""
    texts = texts.cast(pa.large_string())
    special = pc.match_substring_regex(texts, r'[\x00-\x1f"\\]').fill_null(False)
    if escaped := [compact_json(text)[1:-1] for text in texts.filter(special).to_pylist()]:
        texts = pc.replace_with_mask(texts, special, pa.array(escaped, texts.type))
    return joined('"', texts, '"')


def joined(*parts: pa.Array | str) -> pa.Array:
    """The parts of each row end to end, or null if one of them is."""
    large = [(pa.scalar(p) if isinstance(p, str) else p).cast(pa.large_string()) for p in parts]
    return pc.binary_join_element_wise(*large, pa.scalar("", pa.large_string()))
