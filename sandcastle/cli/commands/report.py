import sys
from pathlib import Path
from typing import Annotated

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import show_json
from sandcastle.cli import options

app = options.new_app()


@app.command()
def report(
    sandbox: options.SandboxOption = None,
    claims: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Check an agent's Markdown against the log. - is standard input."),
    ] = None,
    as_html: Annotated[bool, typer.Option("--html", help="Print one HTML page, with a timeline.")] = False,
    as_json: options.Json = False,
    yes: options.Yes = False,
) -> None:
    """Say what happened in a sandbox, live or removed, in Markdown for a pull request.

    \b
    Examples:
      sc report -s fix-login --claims summary.md
      sc report --html > report.html
    """
    from sandcastle.api.lookup import find_live_or_removed
    from sandcastle.api.report import report_on
    from sandcastle.audit.report.markdown import as_markdown
    from sandcastle.audit.report.statements import MOST_BYTES, read_statements

    if as_html and as_json:
        raise SandcastleError("Choose --html or --json, not both.")
    statements = [] if claims is None else read_statements(_start_of(claims, MOST_BYTES + 1), claims)
    console = options.console(yes)
    found = report_on(
        find_live_or_removed(options.chosen_name(sandbox), Path.cwd(), console), statements, console
    )
    if as_json:
        show_json(found.as_json())
    elif as_html:
        from sandcastle.audit.report.page import as_page

        sys.stdout.buffer.write(as_page(found).encode())
    else:
        sys.stdout.buffer.write(as_markdown(found).encode())


def _start_of(file: str, size: int) -> bytes:
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
            return source.read(size)
    except OSError as error:
        raise SandcastleError(f"{file} cannot be read: {error.strerror}.") from None
