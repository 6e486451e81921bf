"""The user's policy for the server's own tools. It is read at each call, from outside the project."""

import json
import time
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

from host_agent.api.mcp import ToolPolicy
from host_agent.policy.mcp.calls import arguments_sha256, decide_call, limits_on, spend
from host_agent.util.counters import counting
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import config_folder
from sandcastle.config.mcp import parse_tool_policy
from sandcastle.config.parsing import read_text
from sandcastle.mcp.call import Call

_COUNTED = "counted"
_MAX_QUOTED = 2000


def load_policy(tools: Collection[str]) -> ToolPolicy:
    file = config_folder() / "mcp-server-policy.json"
    if not file.exists() and not file.is_symlink():
        return ToolPolicy(default="allow")
    policy = parse_tool_policy(read_text(file), str(file))
    for name in policy.tools:  # a misspelt `deny` would deny nothing
        if not any(fnmatchcase(tool, name.lower()) for tool in tools):
            raise SandcastleError(f"{file}: there is no tool `{name}`. The tools are: {', '.join(tools)}.")
    return policy


def admit(call: Call, policy: ToolPolicy, tool: str, arguments: dict[str, Any]) -> None:
    decision = decide_call(policy, tool, arguments)
    if decision.verdict == "ask":
        quoted = json.dumps(arguments, ensure_ascii=False)
        if len(quoted) > _MAX_QUOTED:
            quoted = f"{quoted[:_MAX_QUOTED]} ... and {len(quoted) - _MAX_QUOTED:,} characters not shown"
        call.require_yes(
            f"Your policy says that {decision.reason}. Allow this call?\n{quoted}",
            instead="change that rule in mcp-server-policy.json",
            about=arguments_sha256(arguments),
        )
    if decision.verdict != "deny" and limits_on(policy, tool) and _COUNTED not in call.settled:
        file = call.project.state() / "rates.json"
        try:
            with counting(file) as tally:
                decision = spend(policy, tool, tally, time.time()) or decision
        except ValueError:
            raise SandcastleError(f"{file} is damaged. The user can delete it.") from None
        call.settled.append(_COUNTED)
    if decision.verdict == "deny":
        raise SandcastleError(f"Refused by the user's policy: {decision.reason}.")
