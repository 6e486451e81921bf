from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import say, show_json, show_table
from sandcastle.cli import options

if TYPE_CHECKING:
    from host_agent.api.approvals import Question
    from sandcastle.api.approvals import Choice

app = options.new_app(help="Decide requests that the gateway is holding.", no_args_is_help=True)

_Id = Annotated[int, typer.Argument(metavar="ID", help="From `sc approvals ls`.")]


@app.command("ls")
def list_waiting(
    follow: Annotated[
        bool,
        typer.Option("--follow", "-f", help="Print the list at each change, and have unlisted domains held."),
    ] = False,
    sandbox: options.SandboxOption = None,
    as_json: options.Json = False,
) -> None:
    """List the requests that wait for a decision.

    \b
    Examples:
      sc approvals ls --follow
    """
    from sandcastle.api import approvals
    from sandcastle.connect import connection

    control = connection.connect(options.chosen_record(sandbox))
    if not follow:
        _print(approvals.waiting(control), as_json=as_json, one_line=False)
        return
    with approvals.watch(control) as updates:
        for questions in updates:
            _print(questions, as_json=as_json, one_line=True)


def _print(questions: "list[Question]", *, as_json: bool, one_line: bool) -> None:
    if as_json:
        show_json([_described(question) for question in questions], one_line=one_line)
    elif questions:
        rows = [(q.id, q.domain, q.request, f"{q.seconds_left} s", q.reason) for q in questions]
        show_table([("ID", "DOMAIN", "REQUEST", "LEFT", "REASON"), *rows])
    else:
        say("Nothing is waiting.")


def _described(question: "Question") -> dict[str, Any]:
    shown = question.model_dump(include={"id", "domain", "request", "reason", "waiting", "seconds_left"})
    return shown | {"rule": question.missing_rule}


@app.command()
def approve(
    number: _Id,
    scope: Annotated[
        Literal["once", "sandbox", "always"],
        typer.Option(help="`sandbox` adds a rule for this sandbox; `always` adds it to the allowlist."),
    ] = "once",
    sandbox: options.SandboxOption = None,
    yes: options.Yes = False,
) -> None:
    """Let a held request go on.

    \b
    Examples:
      sc approvals approve 3
    """
    _decide(number, scope, sandbox)


@app.command()
def deny(number: _Id, sandbox: options.SandboxOption = None, yes: options.Yes = False) -> None:
    """Refuse a held request.

    \b
    Examples:
      sc approvals deny 3
    """
    _decide(number, "no", sandbox)


def _decide(number: int, choice: "Choice", sandbox: str | None) -> None:
    from sandcastle.api import approvals
    from sandcastle.connect import connection

    record = options.chosen_record(sandbox)
    control = connection.connect(record)
    question = next((each for each in approvals.waiting(control) if each.id == number), None)
    if not question:
        raise SandcastleError(
            f"No request {number} is waiting: it may have timed out. See `sc approvals ls`."
        )
    approvals.answer(record, control, question, choice, options.console())
    say(f"{'Refused' if choice == 'no' else 'Approved'}: {question.request} at {question.domain}")
