"""JSON that is not one record a line: an array of records, or indented ones in succession."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from stream.errors import StreamError

_parse = json.JSONDecoder(strict=False).raw_decode
_GAP = re.compile(r"[\s,\ufeff]*")
_START = re.compile(r"\s*(?:\[\s*(?:[{\]]|\Z)|\{\s*\n\s*\")")


def holds_documents(head: str) -> bool:
    """Whether text that begins like this needs more than splitting into lines."""
    if _START.match(head):
        return True
    text = head.lstrip()
    with suppress(ValueError, RecursionError):
        return text.startswith("{") and "\n" in text[: _parse(text)[1]]
    return False


def split_documents(blocks: Iterator[str], longest: int) -> Iterator[tuple[list[bytes], list[int]]]:
    """Each record's text and first line, a block at a time, so that a file can be of any size.

    Raises StreamError at broken JSON, since nothing shows where the next record starts.
    """
    text, line, in_array, more = "", 1, False, True
    while more:
        block = next(blocks, "")
        text, more, done = text + block, bool(block), 0
        records, lines = [], []
        while (start := _GAP.match(text, done).end()) < len(text):  # type: ignore[union-attr]
            line += text.count("\n", done, start)
            done = start
            if text[start] == ("]" if in_array else "["):
                in_array, done = not in_array, start + 1
                continue
            try:
                done = _parse(text, start)[1]
            except json.JSONDecodeError as error:
                if more and len(text) - start <= longest:
                    break
                at = line + text.count("\n", start, error.pos)
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                if len(text) - start > longest:
                    cause += f", or a record of over {longest:,} characters"
                raise StreamError(
                    f"line {at}: invalid JSON ({cause}). Mend it, or write one record a line"
                ) from None
            except ValueError, RecursionError:
                raise StreamError(
                    f"line {line}: the record is nested too deeply or has an endless number"
                ) from None
            records.append(text[start:done].encode(errors="surrogateescape"))
            lines.append(line)
            line += text.count("\n", start, done)
        else:
            line += text.count("\n", done)
            done = len(text)
        text = text[done:]
        yield records, lines
    if in_array:
        raise StreamError(f"line {line}: the array has no closing ]. The file seems to be cut off")
