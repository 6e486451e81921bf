"""The MCP servers and their policies, as `sc policy show` lists them."""

from collections.abc import Iterator, Mapping
from typing import Any

from host_agent.api.mcp import Limit, Program, ToolRule, ToolServer
from host_agent.policy.mcp.calls import described
from sandcastle.config.user import load_user_config
from sandcastle.policy.accepted import expected_files
from sandcastle.policy.mcp_servers import all_servers
from sandcastle.state.repository import Repository


def servers_in_force(repository: Repository) -> dict[str, ToolServer]:
    return all_servers(load_user_config(), expected_files(repository).parse().servers)


def as_json(servers: Mapping[str, ToolServer]) -> list[dict[str, Any]]:
    """`policy` has the form of a policy file. Headers and variables are left out, as they may hold a key."""
    return [
        {"name": name, "url": each.url(name), "rules": _own_rules(each), "policy": each.policy.model_dump()}
        for name, each in servers.items()
    ]


def as_table(servers: Mapping[str, ToolServer]) -> list[tuple[str, str, str]]:
    rows = [(name, *row) for name, server in servers.items() for row in _rows(server)]
    return [("MCP SERVER", "TOOL", "RULE"), *rows]


def _own_rules(server: ToolServer) -> list[str]:
    return server.reached.rules if isinstance(server.reached, Program) else []


def _rows(server: ToolServer) -> Iterator[tuple[str, str]]:
    policy = server.policy
    yield from ((name, _rule(rule)) for name, rule in policy.tools.items())
    yield "(any other)", policy.default
    yield from (("(all together)", _limit(limit)) for limit in policy.limits)
    yield from (("(resources)", f"allow {pattern}") for pattern in policy.resources)
    yield from (("(prompts)", f"allow {pattern}") for pattern in policy.prompts)
    yield from (("(its network)", rule) for rule in _own_rules(server))


def _rule(rule: ToolRule) -> str:
    conditions = (f"{path} is {described(condition)}" for path, condition in rule.arguments.items())
    return "; ".join(filter(None, [rule.action, *conditions, *map(_limit, rule.limits), rule.reason]))


def _limit(limit: Limit) -> str:
    return f"at most {limit.max} per {limit.window}" + (f" ({limit.counter})" if limit.counter else "")
