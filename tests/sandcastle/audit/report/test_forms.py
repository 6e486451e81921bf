"""Markdown, JSON and HTML say the same, and none lets a sandbox's text take effect."""

import re
from html.parser import HTMLParser

from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sandcastle.audit.report.markdown import as_markdown
from sandcastle.audit.report.page import as_page
from tests.lab.browser import chromium, visit
from tests.lab.logs import Log, busy_log

HOSTILE = [
    *("@octocat", "#12", "GH-12", "a/b#1", "x-deadbeef", ":tada:", "www.evil.test"),
    *("https://evil.test", "a@b.test", "</details>", "<!--"),
    *("![x](//evil.test/x)", "[x](y)", "[^box-1]", "<img src=//evil.test onerror=alert(1)>"),
    *("&#64;x", "**", "_", "~~", "$x$", "`", "``", "\\", "|"),
    *("\n# ", "\r", "\x1b[2J", "\u202e", "\udcff", " ", "a"),
]  # fmt: skip
# What GitHub acts on in text that Markdown has left plain.
LIVE = re.compile(r"[@#<>\[\]&*_~\\/]|[a-z]\.[a-z]|[A-Z]-\d|\b[0-9a-f]{7}|:[a-z]+:|\$\D")
FOOTNOTE = r"\[\^box-(\d+)\]"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def shape(html):
    return {(tag, *attributes) for tag, attributes in Page(html).tags}


@settings(max_examples=40)
@given(st.lists(st.sampled_from(HOSTILE), min_size=1, max_size=6).map("".join))
@example(" ".join(HOSTILE))
@example("".join(HOSTILE))
def test_text_from_a_sandbox_stays_text(hostile):
    claim = f"Done {hostile.encode(errors='replace').decode()} [sc:9]"
    report = busy_log(hostile).report(claim)
    markdown, page = as_markdown(report), as_page(report)
    assert markdown.replace("\n", "").isprintable() and page.replace("\n", "").isprintable()
    assert shape(page) <= PLAIN_PAGE

    tokens = MarkdownIt().enable(["table", "strikethrough"]).disable("reference").parse(markdown)
    blocks = {token.type.removesuffix("_open").removesuffix("_close") for token in tokens}
    assert blocks == {"heading", "paragraph", "bullet_list", "list_item", "inline"}
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
        "softbreak",
    }
    plain = [child.content for child in inline if child.type == "text"]
    assert not [text for text in plain if LIVE.search(re.sub(f"^{FOOTNOTE}:| {FOOTNOTE}$", "", text))]


PLAIN_PAGE = shape(as_page(busy_log().report("Yes [sc:9]. No.")))


def test_all_three_forms_have_the_same_lines_and_footnotes():
    report = busy_log().report("It is open [sc:9]. It is fixed.")
    content = report.as_json()
    lines = content["summary"] + [line for each in content["sections"].values() for line in each["lines"]]
    marks = {True: "Supported:", False: "Unsupported:", None: ""}
    expected = [
        (f"{marks[line.get('supported')]}{line['subject']} {line['text']}".strip(), line["footnote"])
        for line in lines
    ]
    expected = [tuple(text.replace("`", "") for text in pair) for pair in expected]

    markdown = re.sub("[`*]", "", as_markdown(report))
    notes = dict(re.findall(f"^{FOOTNOTE}: (.*)", markdown, re.M))
    found = re.findall(f"^(?:- )?(.+) {FOOTNOTE}$", markdown, re.M)
    assert [(text, notes[number]) for text, number in found] == expected

    page = as_page(report)
    notes = {number: Page(html).text for number, html in re.findall(r'id="note-(\d+)">(.*)</li>', page)}
    found = re.findall(r'class="line".*?>(.*?) <sup><a href="#note-(\d+)"', page, re.S)
    assert [(Page(html).text, notes[number]) for html, number in found] == expected


def test_a_long_list_is_folded_but_gaps_are_not():
    log = Log()
    for number in range(30):
        log.add("tunnel", f"{number}.test")
    reached, gaps = as_markdown(log.report(has_clone=False)).split("**Gaps.**")
    assert "<summary>20 more</summary>" in reached
    assert "<details>" not in gaps and gaps.count("tunnelled") == 30


def test_an_empty_log_has_a_report():
    report = Log().report()
    assert "The log is empty." in as_markdown(report) and "The log is empty." in as_page(report)


def test_the_page_loads_nothing_and_its_timeline_leads_to_the_lines(sealed_world, tmp_path):
    file = tmp_path / "report.html"
    file.write_text(as_page(busy_log(" ".join(HOSTILE)).report()))
    with chromium() as window:
        asked = []
        window.on("request", lambda request: asked.append(request.url))
        tab = visit(window, file.as_uri())
        tab.click(".lane.refused .track a")
        assert "<img src=//evil.test onerror=alert(1)>" in tab.inner_text("li:target")
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert asked == [file.as_uri()]
