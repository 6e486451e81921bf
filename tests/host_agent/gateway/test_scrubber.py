import base64
import itertools
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from host_agent.gateway.scrubber import Scrubber, echoes_of

VALUE, PLACEHOLDER = "tok_Zq8/Lm+4=xW7rT2v", "tok_AAAAbbbbCCCCdddd"


def scrubber():
    return Scrubber(echoes_of(VALUE, PLACEHOLDER))


def streamed(scrubber, data, cuts):
    bounds = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return b"".join(scrubber.feed(data[a:b]) for a, b in itertools.pairwise(bounds)) + scrubber.finish()


@pytest.mark.parametrize("echo", [VALUE, quote(VALUE, safe=""), json.dumps(VALUE)[1:-1].replace("/", "\\/")])
def test_an_echo_becomes_the_placeholder(echo):
    assert scrubber().whole(f"<{echo}>".encode()) == f"<{PLACEHOLDER}>".encode()


@given(
    st.binary(max_size=8),
    st.binary(max_size=8),
    st.sampled_from([base64.b64encode, base64.urlsafe_b64encode]),
)
def test_an_echo_inside_base64_is_replaced_at_any_offset(before, after, encode):
    decoded = base64.urlsafe_b64decode(scrubber().whole(encode(before + VALUE.encode() + after)))
    assert decoded[len(before) + 1 :].startswith(PLACEHOLDER[1:-1].encode())


pieces = st.sampled_from([VALUE, VALUE[:5], VALUE[:-1], VALUE[1:], "t", "\n"]).map(str.encode) | st.binary(
    max_size=4
)


@given(st.lists(pieces).map(b"".join), st.lists(st.integers(0, 999)))
def test_where_a_stream_is_cut_makes_no_difference(data, cuts):
    assert streamed(scrubber(), data, cuts) == data.replace(VALUE.encode(), PLACEHOLDER.encode())


tiny = st.text("ab", min_size=1, max_size=5).map(str.encode)


@given(st.sets(tiny, min_size=1, max_size=3), st.lists(tiny).map(b"".join), st.lists(st.integers(0, 99)))
def test_nor_does_it_for_secrets_that_overlap(values, data, cuts):
    forms = {value: str(number).encode() for number, value in enumerate(values)}
    scrubbed = streamed(Scrubber(forms), data, cuts)
    assert scrubbed == Scrubber(forms).whole(data)
    assert not any(value in scrubbed for value in values)


def test_only_a_possible_secret_is_held_back():
    stream = scrubber()
    assert stream.feed(b"data: one\n\n") == b"data: one\n\n"
    assert stream.feed(b"data: tok_Z") == b"data: "
    assert stream.feed(b"!") == b"tok_Z!"
