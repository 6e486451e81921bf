import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandcastle.audit.verification import Chain
from tests.lab.logs import Log


def log_of(*domains):
    log = Log()
    for domain in domains:
        log.add("request", domain)
    return log


LOG = log_of(*"abcde")
A, B, C, D, E = LOG.lines
EDITED = "record 2 does not follow from those before it: it was edited"


def faults(lines, head=LOG.head, seen_before=None):
    return [fault.text for fault in Chain(lines, head, seen_before).check().faults]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([A, B, C, D, E], []),
        ([A, B.replace(b"allow", b"deny"), C, D, E], [EDITED]),
        ([A, B, D, E], ["record 3 is missing"]),
        ([C, D, E], ["records 1 to 2 are missing"]),
        ([A, C, B, D, E], ["record 2 is out of order: it comes after record 3"]),
        ([A, B, B, C, D, E], ["record 2 is out of order: it comes after record 2"]),
        ([A, B, C, D], ["record 5 is cut off the end"]),
        ([], ["records 1 to 5 are cut off the end"]),
        ([A, b"{}\n", B, C, D, E], ["line 2 is not a record"]),
    ],
    ids=["whole", "edited", "missing", "no start", "reordered", "repeated", "cut off", "emptied", "added to"],
)
def test_each_kind_of_damage_is_named(lines, expected):
    assert faults(lines) == expected


@given(st.integers(0, len(b"".join(LOG.lines)) - 1), st.integers(1, 255))
def test_no_byte_can_be_changed_unnoticed(position, flip):
    content = bytearray(b"".join(LOG.lines))
    content[position] ^= flip
    assert faults(bytes(content).splitlines(keepends=True))


def test_a_missing_head_is_a_fault():
    assert faults([A, B], head=None) == ["its head file is missing, so records after 2 may be too"]


def test_a_chain_made_afresh_is_found_only_by_a_link_that_was_kept_elsewhere():
    forged = log_of(*"aXcdef")
    assert faults(forged.lines, forged.head) == []
    assert faults(forged.lines, forged.head, LOG.head) == [
        "record 5 is not as it was: it or an earlier one was rewritten"
    ]
