import base64
import bz2
import gzip
import io
import json
import lzma
import zipfile
from urllib.parse import quote

import pytest

from sandcastle.secrets.search import Replacer, Search, Value

SECRET = Value("KEY", 'canary/+"value-1')
PLACEHOLDER = "c0123456789abcde"
SEARCH = Search([SECRET])


def replacer(placeholder=PLACEHOLDER):
    return Replacer(SEARCH, lambda _: placeholder)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: f"A={text}\r\nB={text}{text}".encode(),
        lambda text: f"https://me:{quote(text, safe='')}@shop.test".encode(),
        lambda text: json.dumps({"key": text}).encode(),
        lambda text: f"A={text}\n".encode("utf-16"),
        lambda text: f"A={text}\n".encode("utf-16-be"),
        lambda text: base64.b64encode(text.encode()),
        lambda text: base64.b64encode(f"ada:{text}".encode()),
        lambda text: base64.urlsafe_b64encode(f"user:{text}".encode()),
        lambda text: b"\0\xff" + text.encode() + b"\0",
    ],
)
def test_each_encoding_is_replaced_wherever_the_stream_is_cut(encode):
    data = encode(SECRET.text)
    for cut in range(len(data) + 1):
        chunks = [data[:cut], data[cut:]]
        assert SEARCH.in_stream(chunks) == {SECRET}
        assert b"".join(replacer().over(chunks)) == encode(PLACEHOLDER)


def test_only_text_may_change_its_length():
    text, binary = replacer("short-one"), replacer("short-one")
    assert b"".join(text.over([SECRET.text.encode()])) == b"short-one"
    data = b"\0" + SECRET.text.encode()
    assert b"".join(binary.over([data])) == data
    assert (text.replaced, text.skipped) == (binary.skipped, binary.replaced) == ({SECRET}, set())


def test_only_the_beginning_of_a_value_is_held_back():
    stream = replacer()
    assert [stream.feed(chunk) for chunk in (b"line\n", b"a cana", b"l\n")] == [b"line\n", b"a ", b"canal\n"]


def zipped(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("first", "nothing")
        archive.writestr("second", data)
    return packed.getvalue()


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, zipped, lambda data: zipped(gzip.compress(data))]
)
def test_archives_are_searched_and_a_broken_one_is_no_error(pack):
    packed = pack(b"filler " * 100 + SECRET.text.encode())
    assert SECRET.text.encode() not in packed
    assert SEARCH.in_stream([packed]) == {SECRET}
    assert SEARCH.in_stream([pack(b"filler " * 100)]) == SEARCH.in_stream([packed[:20]]) == set()
