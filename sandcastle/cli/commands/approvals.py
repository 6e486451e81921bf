from typing import Annotated, Any, Literal

import typer

from sandcastle.api.approvals import Choice, HeldRequests, Question
from sandcastle.base.text import say, show_json, show_table
from sandcastle.cli import options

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
    held = HeldRequests.of(options.chosen_record(sandbox))
    if not follow:
        _print(held.waiting(), as_json=as_json, one_line=False)
        return
    with held.watch() as updates:
        for questions in updates:
            _print(questions, as_json=as_json, one_line=True)


def _print(questions: list[Question], *, as_json: bool, one_line: bool) -> None:
    if as_json:
        show_json([_as_json(question) for question in questions], one_line=one_line)
    elif questions:
        rows = [(q.id, q.domain, q.request, f"{q.seconds_left} s", q.reason) for q in questions]
        show_table([("ID", "DOMAIN", "REQUEST", "LEFT", "REASON"), *rows])
    else:
        say("Nothing is waiting.")


def _as_json(question: Question) -> dict[str, Any]:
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


def _decide(number: int, choice: Choice, sandbox: str | None) -> None:
    held = HeldRequests.of(options.chosen_record(sandbox))
    question = held.find(number)
    held.answer(question, choice, options.console())
    say(f"{'Refused' if choice == 'no' else 'Approved'}: {question.request} at {question.domain}")
