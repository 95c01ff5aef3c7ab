"""Decompresses, decodes and splits a file in a Python task, holding only its stored bytes and one chunk of text."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

from tastegraph.errors import UserError
from tastegraph.failures import format_damage_message
from tastegraph.ingest import formats
from tastegraph.ingest.filesystem import open_member
from tastegraph.ingest.readers.heads import MAX_LINE_BYTES, Head, make_encoding_error, make_line_length_error
from tastegraph.ingest.sources import Source
from tastegraph.storage import shown

CHUNK_CHARACTERS = 1 << 22
_JSON_SEPARATORS = re.compile(r"[\s,\[\]\ufeff]*")


def iter_text_batches(data: bytes, head: Head, source: Source) -> Iterator[list[str]]:
    """Yield lists of lines, or of a JSON document's objects. `data` is the file as stored, or the zip that holds it."""
    path = shown(head.file.path)
    with ExitStack() as stack:
        stream = stack.enter_context(open_member(data, head.file)) if head.file.archive else io.BytesIO(data)
        compression = formats.detect_compression(stream.read(16))
        stream.seek(0)
        text_stream = io.TextIOWrapper(
            formats.DECOMPRESSORS[compression](stream) if compression else stream, source.encoding
        )
        try:
            yield from (iter_json_objects if head.is_json_document else _iter_lines)(text_stream, path)
        except UnicodeError:
            raise make_encoding_error(path, source) from None
        except formats.DECOMPRESSION_ERRORS:
            raise UserError(format_damage_message(path)) from None


def _iter_lines(stream: IO[str], path: str) -> Iterator[list[str]]:
    partial_line = stream.read(1).removeprefix("\ufeff")
    while chunk := stream.read(CHUNK_CHARACTERS):
        *lines, partial_line = (partial_line + chunk).split("\n")
        if len(partial_line) > MAX_LINE_BYTES:
            raise make_line_length_error(path)
        yield lines
    yield [partial_line]


def iter_json_objects(stream: IO[str], path: str) -> Iterator[list[str]]:
    """Yield lists of the texts of the values in a document's arrays, or at its top level."""
    decoder = json.JSONDecoder()
    text = ""
    depth = 0
    is_last_chunk = False
    while not is_last_chunk:
        chunk = stream.read(CHUNK_CHARACTERS)
        is_last_chunk = not chunk
        text += chunk
        # A value that starts before `stop` ends within `text`, unless it is over the limit.
        stop = len(text) if is_last_chunk else len(text) - MAX_LINE_BYTES
        values: list[str] = []
        offset = 0
        while offset < stop:
            separators = _JSON_SEPARATORS.match(text, offset, stop)
            if separators and separators[0]:
                depth += separators[0].count("[") - separators[0].count("]")
                offset = separators.end()
                continue
            try:
                end = decoder.raw_decode(text, offset)[1]
            except ValueError, RecursionError:
                yield values
                raise UserError(
                    f"{path} is damaged or cut short, or has an object of over {MAX_LINE_BYTES:,} bytes, the limit. "
                    "Export it again, as an array of objects or as JSON Lines."
                ) from None
            values.append(text[offset:end])
            offset = end
        text = text[offset:]
        yield values
    if depth:
        raise UserError(format_damage_message(path))
