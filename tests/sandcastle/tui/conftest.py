import pytest

from tests.lab.agents import keyed_box, model  # noqa: F401


@pytest.fixture
def hostile():
    """Markup of Rich, Textual, Markdown and HTML, and escapes for the clipboard, a link and the screen."""
    return (
        "[bold]a[/bold] [@click=app.quit]b[/] [link=https://evil.test]c[/link] [d](https://evil.test) "
        "<a href='https://evil.test'>e</a> &#x202e; \u202e \x9b2J "
        "\x1b]52;c;c3RvbGVu\x07 \x1b]8;;https://evil.test\x1b\\f\x1b]8;;\x1b\\ \x1b[2J end"
    )
