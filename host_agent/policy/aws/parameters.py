"""Lists the parameters in a request's query and body, in any of AWS's protocols."""

import io
import itertools
import json
import zlib
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl
from xml.etree import ElementTree

type Parameter = tuple[tuple[str, ...], str]
"""The lower-case names that lead to a value, and the value. A map's key counts as a value too."""

_MAX_INFLATED = 32 * 1024 * 1024
# Parsed, each value takes a hundred times the bytes that it may have been sent in.
_MAX_VALUES = 500_000
_CBOR_MAP = range(0xA0, 0xC0)
_CBOR_BREAK = object()


class UnreadableError(Exception):
    pass


class _Pairs(list[tuple[Any, Any]]):
    """An object that keeps a repeated key, since AWS may take either value."""


def in_form(text: str) -> Iterator[Parameter]:
    # Some parsers also split at a semicolon.
    for spelling in {text, text.replace(";", "&")}:
        for name, value in parse_qsl(spelling):
            parts = name.lower().split(".")
            yield tuple(part for part in parts if part != "member" and not part.isdigit()), value


def in_body(body: bytes, encoding: str, *, is_form: bool) -> Iterator[Parameter]:
    """Raises UnreadableError."""
    try:
        body = _inflated(body, encoding)
        if not is_form and body and body[0] in _CBOR_MAP:
            yield from _in_tree(_read_cbor(io.BytesIO(body), itertools.count()), ())
        elif sum(map(body.count, b",[{<&;=")) > _MAX_VALUES:
            raise UnreadableError
        elif is_form or not body.strip():
            yield from in_form(body.decode("latin-1"))
        elif body.lstrip().startswith(b"<"):
            yield from _in_xml(ElementTree.fromstring(body), ())
        else:
            yield from _in_tree(_read_json(body), ())
    except (ValueError, LookupError, OverflowError, RecursionError, zlib.error, ElementTree.ParseError):
        raise UnreadableError from None


def in_document(text: str) -> list[str]:
    """The strings of a value that is itself JSON, such as a policy, with their escapes undone."""
    if not text.lstrip().startswith(("{", "[")):
        return []
    if sum(map(text.count, ",[{")) > _MAX_VALUES:
        raise UnreadableError
    try:
        return [value for _, value in _in_tree(_read_json(text), ())]
    except (ValueError, RecursionError):
        return []


def _inflated(body: bytes, encoding: str) -> bytes:
    if not body or encoding.lower() in ("", "identity"):
        return body
    stream = zlib.decompressobj(16 + zlib.MAX_WBITS)  # SDKs compress only with gzip
    inflated = stream.decompress(body, _MAX_INFLATED)
    if not stream.eof or stream.unused_data:
        raise UnreadableError
    return inflated


def _read_json(text: str | bytes) -> Any:
    return json.loads(text, object_pairs_hook=_Pairs, parse_int=str, parse_float=str, strict=False)


def _in_tree(node: Any, path: tuple[str, ...]) -> Iterator[Parameter]:
    if isinstance(node, _Pairs):
        for key, value in node:
            yield (*path, ""), str(key)
            yield from _in_tree(value, (*path, str(key).lower()))
    elif isinstance(node, list):
        for item in node:
            yield from _in_tree(item, path)
    elif isinstance(node, str):
        yield path, node


def _in_xml(element: ElementTree.Element, path: tuple[str, ...]) -> Iterator[Parameter]:
    path = (*path, element.tag.rpartition("}")[2].lower())
    if text := "".join([element.text or "", *(child.tail or "" for child in element)]).strip():
        yield path, text
    for child in element:
        yield from _in_xml(child, path)


def _read_cbor(stream: io.BytesIO, counter: Iterator[int]) -> Any:
    """Only strings and their nesting matter here. botocore's reader would drop a repeated key."""
    if next(counter) > _MAX_VALUES:
        raise UnreadableError
    major, extra = divmod(stream.read(1)[0], 32)
    if extra == 31:
        if major == 7:
            return _CBOR_BREAK
        items = list(iter(lambda: _read_cbor(stream, counter), _CBOR_BREAK))
    else:
        size = extra if extra < 24 else int.from_bytes(stream.read(2 ** (extra - 24)))
        if major in (0, 1, 7):  # a number or a constant
            return None
        if major == 6:  # a tag on the next item
            return _read_cbor(stream, counter)
        if major in (2, 3):
            return stream.read(size).decode(errors="replace")
        items = [_read_cbor(stream, counter) for _ in range(size * 2 if major == 5 else size)]
    if major in (2, 3):
        return "".join(map(str, items))
    return _Pairs(zip(items[::2], items[1::2], strict=True)) if major == 5 else items
