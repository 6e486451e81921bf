"""Cuts an agent's Markdown into statements, each with the record ids that it cites."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token

from sandcastle.base.errors import SandcastleError

MAX_CLAIMS_BYTES = 256 * 1024
_MAX_NESTING = 60
_CITE = r"`?\[sc: ?[0-9]+(?:[,;] ?(?:sc: ?)?[0-9]+)*\]`?"
_CITATION = re.compile(f" ?{_CITE}", re.IGNORECASE)
# Code and abbreviations are matched only so that their stops are passed over.
_SENTENCE_END = re.compile(
    rf"`[^`]*`|\b(?:e\.g|i\.e|vs|cf|approx)\."
    rf"|(?P<end>[.!?][\"'”’)]?(?: ?{_CITE})*(?= |$)|[。！？](?: ?{_CITE})*)",  # noqa: RUF001
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Statement:
    text: str
    cites: tuple[str, ...]
    """The ids as text, since they can be of any length."""


def read_statements(content: bytes, file: str) -> list[Statement]:
    """Each sentence, table row and code block. A heading counts only if it cites a record."""
    if len(content) > MAX_CLAIMS_BYTES:
        raise SandcastleError(f"{file} is over {MAX_CLAIMS_BYTES // 1024} KB. Give only the agent's summary.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise SandcastleError(f"{file} is not UTF-8 text. Save it again as UTF-8.")
    # Links and HTML stay as they were typed, so nothing can hide in them.
    parser = MarkdownIt("js-default", {"maxNesting": _MAX_NESTING + 5})
    tokens = parser.disable(["link", "image", "reference", "autolink", "strikethrough"]).parse(text)
    if any(token.level > _MAX_NESTING for token in tokens):
        raise SandcastleError(f"{file} nests its lists or quotations too deeply to be read.")
    statements = [each for piece in _pieces(tokens) if (each := _statement(piece)).text or each.cites]
    if not statements:
        raise SandcastleError(f"{file} holds no statement. Write sentences that cite records, as in [sc:12].")
    return statements


def _pieces(tokens: list[Token]) -> Iterator[str]:
    row: list[str] = []
    for before, token in zip([Token("", "", 0), *tokens], tokens, strict=False):
        text = _plain(token)
        if token.type in ("fence", "code_block"):
            yield " ".join(token.content.split())
        elif token.type == "tr_close":
            yield "; ".join(cell for cell in row if cell)
            row = []
        elif before.type == "td_open":
            row.append(text)
        elif before.type == "paragraph_open" or _CITATION.search(text):
            yield from _sentences(text)


def _plain(token: Token) -> str:
    forms = {"code_inline": "`{}`", "softbreak": " ", "hardbreak": " "}
    parts = (forms.get(child.type, "{}").format(child.content) for child in token.children or ())
    return " ".join("".join(parts).split())


def _sentences(text: str) -> Iterator[str]:
    start = 0
    for match in _SENTENCE_END.finditer(text):
        if match["end"]:
            yield text[start : match.end()]
            start = match.end()
    yield text[start:]


def _statement(text: str) -> Statement:
    cited = re.findall("[0-9]+", " ".join(_CITATION.findall(text)))
    cites = tuple(dict.fromkeys(number.lstrip("0") or "0" for number in cited))
    return Statement(_CITATION.sub("", text).strip(" ;"), cites)
