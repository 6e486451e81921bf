from typing import TYPE_CHECKING, Annotated

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import say, show, show_json, show_table
from sandcastle.cli import options
from sandcastle.cli.policy_options import chosen_repository

if TYPE_CHECKING:
    from host_agent.api.git import GitAccess
    from host_agent.policy.network import Policy
    from sandcastle.state.records import Record
    from sandcastle.state.repository import Repository

app = options.new_app(help="Show, explain and apply the rules in .sc/.", no_args_is_help=True)


def _meant(repository: "Repository", sandbox: str | None) -> "Record | None":
    """The sandbox that is named, or else the repository's only one."""
    from sandcastle.api.lookup import sandboxes_of

    found = [options.chosen_record(sandbox)] if options.chosen_name(sandbox) else sandboxes_of(repository)
    return found[0] if len(found) == 1 else None


def _in_force(repository: "Repository", record: "Record | None") -> "Policy":
    from sandcastle.policy import accepted
    from sandcastle.policy.rules import policy_of

    own, tunnel = (record.rules, record.tunnel) if record else ([], None)
    project = accepted.expected_files(repository).parse()
    return policy_of(repository.git_folder, project.rules, own, tunnel=tunnel, servers=project.servers)


def _git_access(repository: "Repository", record: "Record | None", added: list[str]) -> "GitAccess":
    """With no sandbox, what a new one would get."""
    from sandcastle.git.start_ref import remotes_in_reach

    if record:
        return record.git.access(record.branch, added)
    return remotes_in_reach(repository.working_tree).access("sc/NAME", added)


def _waiting(repository: "Repository") -> str | None:
    """How `.sc/` differs from what is in force."""
    from sandcastle.policy import accepted

    try:
        on_disk = accepted.checked_files(repository)
    except SandcastleError as error:
        return str(error)
    return on_disk.changes_since(accepted.expected_files(repository)) or None


@app.command("show")
def show_policy(sandbox: options.SandboxOption = None, as_json: options.Json = False) -> None:
    """List the rules in force, with where each comes from, and any change that is not accepted yet.

    \b
    Examples:
      sc policy show
    """
    from sandcastle.api import mcp_servers
    from sandcastle.config.user import load_user_config
    from sandcastle.policy.aws_profiles import lent_in

    repository = chosen_repository(sandbox)
    policy = _in_force(repository, _meant(repository, sandbox))
    limits = {domain: limit for domain, limit in policy.token_limits.items() if any(policy.about(domain))}
    rules = [(str(rule), rule.source) for rule in policy.rules]
    rules += [(f"ask ={domain}", f"{limit.secret}, except on its routes") for domain, limit in limits.items()]
    routes = [(domain, *route) for domain, limit in limits.items() for route in limit.listed_routes()]
    waiting = _waiting(repository)
    lent = lent_in(load_user_config().aws, repository.git_folder, repository.working_tree)
    servers = mcp_servers.servers_in_force(repository)
    if as_json:
        listed = [{"rule": rule, "source": source} for rule, source in rules]
        token_routes = [{"domain": domain, "route": route, "source": why} for domain, route, why in routes]
        more = {"aws": [each.model_dump() for each in lent], "mcp_servers": mcp_servers.as_json(servers)}
        show_json({"rules": listed, "token_routes": token_routes, **more, "unapplied": waiting})
        return
    show_table([("RULE", "FROM"), *rules])
    if routes:
        show("")
        show_table([("TOKEN AT", "ROUTE THAT DOES NOT ASK", "FROM"), *routes])
    if lent:
        rows = [
            (each.name, *map(" ".join, (["reads", *each.allow], each.deny, each.accounts + each.buckets)))
            for each in lent
        ]
        show("")
        show_table([("AWS PROFILE", "ALLOW", "DENY", "ACCOUNTS AND BUCKETS"), *rows])
    if servers:
        show("")
        show_table(mcp_servers.as_table(servers))
    if waiting:
        say(f"\nNot in force until `sc policy apply`:\n{waiting}")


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
    import shlex

    from sandcastle.base.paths import user_config_file
    from sandcastle.config.user import load_user_config
    from sandcastle.policy import accepted, explanation

    if len(target) > 2:
        raise SandcastleError("Give one URL, as in: sc policy explain POST https://example.com/path")
    request = explanation.typed_request(target[-1], target[0] if len(target) == 2 else method)
    repository = chosen_repository(sandbox)
    user, project = load_user_config(), accepted.expected_files(repository).parse().config
    agents = user.agents.settings(web_search=user.web_search or project.web_search)
    record = _meant(repository, sandbox)
    git = _git_access(repository, record, project.git.read)
    policy = _in_force(repository, record)
    decision = explanation.explain(policy, request, agents, git)
    if as_json:
        show_json({"domain": request.domain, "verdict": decision.verdict, "reason": decision.reason})
    else:
        show(f"{decision.verdict}: {decision.reason}")
        if decision.missing_rule:
            show(f"To allow it: sc allow {shlex.quote(decision.missing_rule)}")
        if route := explanation.missing_token_route(policy, request):
            show(f"To let the token do it unasked, add {route!r} to token_routes in {user_config_file()}")
            show("and run: sc policy apply")
    if _waiting(repository):
        say(accepted.WAITING)


@app.command()
def apply(sandbox: options.SandboxOption = None, yes: options.Yes = False) -> None:
    """Accept .sc/ as it is now, and tell the running sandboxes.

    \b
    Examples:
      sc policy apply
    """
    from sandcastle.api import policy_changes

    policy_changes.apply(chosen_repository(sandbox), options.console(yes))
