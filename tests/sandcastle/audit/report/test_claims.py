import pytest

from sandcastle.audit.report.statements import MAX_CLAIMS_BYTES, read_statements
from sandcastle.base.errors import SandcastleError
from tests.lab.logs import busy_log

CALL = "`tracker/words` (arguments `abababababab`)"


@pytest.mark.parametrize(
    ("citation", "supported", "why"),
    [
        ("[sc:9]", True, f"Records 9-10; 2026-03-04 10:00:09 to 10:00:10 UTC. {CALL} succeeded."),
        ("[sc:10]", True, "`tracker/words` succeeded."),
        ("[sc:2]", True, "`GET a.test/words` was sent, and no error is logged."),
        ("[sc:21]", True, "`sc/box` succeeded."),
        ("", False, "It cites nothing."),
        ("[sc:999]", False, "There is no record 999."),
        (f"[sc:{'9' * 5000}]", False, f"There is no record {'9' * 20}."),
        ("[sc:11]", False, f"{CALL} ended in an error."),
        ("[sc:12]", False, "ended in an error."),
        ("[sc:13]", False, "came back empty."),
        ("[sc:15]", False, "left no outcome in the log."),
        ("[sc:16]", False, "`tracker/delete` was refused: it is not listed."),
        ("[sc:3]", False, "failed: the server answered with status 500."),
        ("[sc:6]", False, "was tunnelled, so its content is unseen."),
        ("[sc:17]", False, "Record 17 is not a call that can support it."),
        ("[sc:27]", False, "Record 27 is not a call that can support it."),
        ("[sc:9] [sc:11]", False, f"ended in an error. {CALL} succeeded."),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_claim_is_supported_only_by_calls_that_succeeded(citation, supported, why):
    [line] = busy_log().report(f"It is fixed {citation}.").as_json()["sections"]["claims"]["lines"]
    assert (line["supported"], line["footnote"][-len(why) :]) == (supported, why)


def test_a_broken_log_supports_nothing():
    log = busy_log()
    del log.lines[3]  # which said that request 3 failed
    [line] = log.report("It is up [sc:3].").as_json()["sections"]["claims"]["lines"]
    assert not line["supported"]


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("One [sc:1]. npm passes. Three! [sc:3]", {"One.": "1", "npm passes.": "", "Three!": "3"}),
        ("\ufeff# Title\r\n\r\n- **A**\r\n  b [SC: 01]\r\n  - c", {"A b": "1", "c": ""}),
        ("A [sc:1, sc:2; 3] `[sc:4]`.", {"A.": "1 2 3 4"}),
        ("Use e.g. `a. b` in v1.2 [sc:1].", {"Use e.g. `a. b` in v1.2.": "1"}),
        ("|Bug|State|\n|-|-|\n|7|open [sc:1]|\n|8|shut|", {"7; open": "1", "8; shut": ""}),
        ("## All pass [sc:1]\n```\n3 passed\n```\n> Quoted", {"All pass": "1", "3 passed": "", "Quoted": ""}),
        ("<!-- hidden -->\n\n[a]: http://b", {"<!-- hidden -->": "", "[a]: http://b": ""}),
        ("直した[sc:1]。通った。", {"直した。": "1", "通った。": ""}),
    ],
)
def test_markdown_is_cut_into_statements(markdown, expected):
    statements = read_statements(markdown.encode(), "claims.md")
    assert {each.text: " ".join(each.cites) for each in statements} == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n# Only a title\n", "holds no statement"),
        ("Done.".encode("utf-16"), "not UTF-8"),
        ("Done.".encode("utf-16-le"), "not UTF-8"),
        (b"x" * (MAX_CLAIMS_BYTES + 1), "over 256 KB"),
        (b">" * 200 + b" lost", "too deeply"),
    ],
    ids=["empty", "utf-16", "no mark", "large", "deep"],
)
def test_a_file_that_cannot_be_checked_is_refused(content, cause):
    with pytest.raises(SandcastleError, match=f"claims.md .*{cause}"):
        read_statements(content, "claims.md")
