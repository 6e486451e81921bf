from typing import Annotated

import typer

from sandcastle.cli import options, policy_options

app = options.new_app()


@app.command()
def deny(
    rule: Annotated[list[str], typer.Argument(metavar="RULE", show_default=False)],
    only: policy_options.Only = False,
    sandbox: options.SandboxOption = None,
    yes: options.Yes = False,
) -> None:
    """Add a deny rule to .sc/allowlist.txt. It beats every other, and cuts open connections.

    A rule is DOMAIN[:PORT] [METHOD,...] [PATH].

    \b
    Examples:
      sc deny ads.example.com
      sc deny api.example.com DELETE '/v1/*'
    """
    from sandcastle.api.policy_changes import typed_rules

    policy_options.add_rules(typed_rules(rule, deny=True), sandbox, only=only)
