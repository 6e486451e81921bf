import shlex
from typing import Annotated

import typer

from sandcastle.api import policy, policy_changes
from sandcastle.api.lookup import Record
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import user_config_file
from sandcastle.base.text import say, show, show_json, show_table
from sandcastle.cli import options

app = options.new_app(help="Show, explain and apply the rules in .sc/.", no_args_is_help=True)


def _named_sandbox(sandbox: str | None) -> Record | None:
    return options.chosen_record(sandbox) if options.chosen_name(sandbox) else None


@app.command("show")
def show_policy(sandbox: options.SandboxOption = None, as_json: options.Json = False) -> None:
    """List the rules in force, with where each comes from, and any change that is not accepted yet.

    \b
    Examples:
      sc policy show
    """
    summary = policy.summarize(options.chosen_repository(sandbox), _named_sandbox(sandbox))
    if as_json:
        show_json(summary.as_json())
        return
    show_table([("RULE", "FROM"), *summary.rules])
    if summary.token_routes:
        show("")
        show_table([("TOKEN AT", "ROUTE THAT DOES NOT ASK", "FROM"), *summary.token_routes])
    if summary.aws:
        rows = [
            (
                each.name,
                " ".join(["reads", *each.allow]),
                " ".join(each.deny),
                " ".join(each.accounts + each.buckets),
            )
            for each in summary.aws
        ]
        show("")
        show_table([("AWS PROFILE", "ALLOW", "DENY", "ACCOUNTS AND BUCKETS"), *rows])
    if summary.mcp_servers:
        show("")
        show_table([("MCP SERVER", "TOOL", "RULE"), *summary.mcp_rules()])
    if summary.unapplied:
        say(f"\nNot in force until `sc policy apply`:\n{summary.unapplied}")


@app.command()
def explain(
    target: Annotated[list[str], typer.Argument(metavar="[METHOD] URL", show_default=False)],
    method: Annotated[str, typer.Option("--method", "-X", help="The request's method.")] = "GET",
    sandbox: options.SandboxOption = None,
    as_json: options.Json = False,
) -> None:
    """Say what the rules decide for a request, and why. Nothing is sent.

    \b
    Examples:
      sc policy explain POST https://api.example.com/v1/items
    """
    if len(target) > 2:
        raise SandcastleError("Give one URL, as in: sc policy explain POST https://example.com/path")
    if len(target) == 2:
        method = target[0]
    repository = options.chosen_repository(sandbox)
    explained = policy.explain(repository, _named_sandbox(sandbox), method, target[-1])
    decision = explained.decision
    if as_json:
        show_json({"domain": explained.domain, "verdict": decision.verdict, "reason": decision.reason})
    else:
        show(f"{decision.verdict}: {decision.reason}")
        if decision.missing_rule:
            show(f"To allow it: sc allow {shlex.quote(decision.missing_rule)}")
        if route := explained.missing_token_route:
            show(f"To allow the token there, add {route!r} to token_routes in {user_config_file()}")
            show("and run: sc policy apply")
    if policy.unapplied_changes(repository):
        say(policy.UNAPPLIED_NOTE)


@app.command()
def apply(sandbox: options.SandboxOption = None, yes: options.Yes = False) -> None:
    """Accept .sc/ as it is now, and update the running sandboxes.

    \b
    Examples:
      sc policy apply
    """
    policy_changes.apply(options.chosen_repository(sandbox), options.console(yes))
