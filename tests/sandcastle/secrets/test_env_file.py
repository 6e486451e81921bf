import pytest

from sandcastle.base.errors import SandcastleError
from sandcastle.config.parsing import read_text
from sandcastle.secrets.env_file import Entry, parse_env, secret_names


def test_a_file_as_people_save_it(tmp_path):
    lines = [
        "\ufeffexport A=plain # why",
        "",
        "# a comment",
        '  B = "two words=#1"',
        "C='${A} as written'",
        'D="first',
        'second"',
        "E=${A}/${UNSET:-else}",
        "A=again",
    ]
    (tmp_path / ".env").write_bytes("\r\n".join(lines).encode())
    assert parse_env(read_text(tmp_path / ".env"), ".env") == [
        Entry("A", 9, "again"),
        Entry("B", 4, "two words=#1"),
        Entry("C", 5, "${A} as written"),
        Entry("D", 6, "first\nsecond"),
        Entry("E", 8, "plain/else"),
    ]


@pytest.mark.parametrize(
    "line",
    ['B="hunter2', "hunter2", "B: hunter2", "my-key=hunter2", "B=\u201chunter2\u201d", "B=${HOME}hunter2"],
)
def test_an_error_gives_the_line_and_never_the_value(line):
    with pytest.raises(SandcastleError, match=r"^\.env:3: ") as error:
        parse_env(f"A=1\n\n{line}\n", ".env")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("line", "is_secret"),
    [
        ("X=3000", False),
        ("X=https://shop.test/api", False),
        ("X=postgres://localhost:5432/shop_development", False),
        ("USE_PASSKEYS=true", False),
        ("CLOUDFLARE_ACCOUNT_ID=0123456789abcdef0123456789abcdef", False),
        ("DB_PASSWORD=abc", True),
        ("stripe_key=abc", True),
        ("X=postgres://app:pw@db.test/shop", True),
        ("X=0123456789abcdef0123456789abcdef", True),
        ("X=Bearer ${BOUND}", True),
    ],
)
def test_what_is_taken_for_a_secret(line, is_secret):
    entries = parse_env(f"BOUND=open sesame\n{line}", ".env")
    assert (entries[1].name in secret_names(entries, {"BOUND"})) == is_secret
