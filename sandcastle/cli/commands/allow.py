from typing import Annotated

import typer

from sandcastle.cli import options, policy_options

app = options.new_app()


@app.command()
def allow(
    rule: Annotated[list[str], typer.Argument(metavar="RULE", show_default=False)],
    only: policy_options.Only = False,
    sandbox: options.SandboxOption = None,
    yes: options.Yes = False,
) -> None:
    """Add a rule to .sc/allowlist.txt. Running sandboxes follow it at once.

    A rule is [ask|tunnel|tcp] DOMAIN[:PORT] [METHOD,...] [PATH].
    """
    from sandcastle.policy.changes import typed_rules

    policy_options.add_rules(typed_rules(rule), sandbox, only=only)
