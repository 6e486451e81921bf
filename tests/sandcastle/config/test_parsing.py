import pytest

from sandcastle.base.errors import SandcastleError
from sandcastle.config.parsing import parse_toml, read_text
from sandcastle.config.project import ProjectConfig


def loaded(folder, content):
    (folder / "config.toml").write_bytes(content)
    return parse_toml(ProjectConfig, read_text(folder / "config.toml"), "config.toml")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert loaded(tmp_path, b'\xef\xbb\xbf# tools\r\npackages = ["jq"]\r\n').packages == ["jq"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'pakages = ["jq"]', "Did you mean `packages`"),
        (b"[variables]\nPORT = 3000", "`variables.PORT`: expected text in quotes"),
        ("\nimage = \u201cmine\u201d\n".encode(), "line 2.*\n  image = \u201cmine"),
        ('image = "mine"'.encode("utf-16"), "Save it again as UTF-8"),
        (b"#" * 2**20 + b"\n", "at most 1 MB"),
    ],
    ids=["misspelt", "unquoted", "curly quotes", "utf-16", "huge"],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(SandcastleError, match=message):
        loaded(tmp_path, content)


@pytest.mark.parametrize("table", [b"[templates.t]\n", b'[mcp_servers.s]\ncommand = "x"\n'])
def test_a_bad_rule_in_a_table_is_named_by_its_place(tmp_path, table):
    with pytest.raises(SandcastleError, match=r"\.rules`: rule:2: `com`: `com` is a whole top-level domain"):
        loaded(tmp_path, table + b'rules = ["a.test", "com"]')
