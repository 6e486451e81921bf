from typing import Annotated

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.cli import options, policy_options

app = options.new_app()

_FOR = "Learn the lines that npm, pnpm, yarn, bun, pip, uv, apt, cargo, go or maven needs."


@app.command()
def allow(
    rule: Annotated[list[str] | None, typer.Argument(metavar="RULE", show_default=False)] = None,
    tools: Annotated[list[str] | None, typer.Option("--for", metavar="TOOL", help=_FOR)] = None,
    only: policy_options.Only = False,
    sandbox: options.SandboxOption = None,
    yes: options.Yes = False,
) -> None:
    """Add a rule to .sc/allowlist.txt. Running sandboxes follow it at once.

    A rule is [ask|tunnel|tcp] DOMAIN[:PORT] [METHOD,...] [PATH].

    \b
    Examples:
      sc allow example.com
      sc allow docs.example.net GET,HEAD
      sc allow --for npm
    """
    from sandcastle.api.policy_changes import typed_rules

    if bool(rule) == bool(tools):
        raise SandcastleError("Give a rule or a tool, as in `sc allow example.com` or `sc allow --for npm`.")
    if rule:
        policy_options.add_rules(typed_rules(rule), sandbox, only=only)
    for tool in (each.strip().lower() for typed in tools or () for each in typed.split(",")):
        from sandcastle.api.init import propose

        console = options.console(yes)
        if rules := propose(tool, policy_options.chosen_repository(sandbox), console):
            if not console.confirm("Add these lines?"):
                raise SandcastleError("Nothing was added." + " -y adds them." * (not console.attended))
            policy_options.add_rules(rules, sandbox, only=only, heading=tool)
