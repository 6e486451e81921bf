"""Which of Claude Code's permission requests are for the user.

Even with its prompts off, Claude Code asks about commands that look risky to it, such as `cd x && rm -rf *`.
The sandbox is the fence, so those go ahead. Whatever a person arranged to be asked about waits for them.
"""

import fnmatch
import re

from host_agent.agents.driver import Message
from host_agent.agents.state import State

_COMPOUND = "subcommandResults"
_OWN_CHECKS = ("safetyCheck", "workingDir", "other", _COMPOUND)
_USER_MARKS = ("matched_ask_rule", "hook_asked", "requires_user_interaction")
_FILE_RULES = ("Read", "Edit")  # they can also hold a command that names the file
_MAX_RULES, _MAX_RULE_LENGTH = 500, 200


def ask_rules_in(reply: Message) -> list[str] | None:
    """From the reply to `list_permission_rules`. None if they are too many or too long to keep."""
    rules = [each["rule"] for each in reply["state"]["rules"] if each["behavior"] == "ask"]
    too_large = len(rules) > _MAX_RULES or any(len(rule) > _MAX_RULE_LENGTH for rule in rules)
    return None if too_large else rules


def is_routine(request: Message, state: State) -> bool:
    """True if only Claude Code's own caution is behind the request."""
    reason = request.get("decision_reason_type")
    if state.planning or reason not in _OWN_CHECKS or any(request.get(mark) for mark in _USER_MARKS):
        return False
    if request.get("decision_reason_code") == "outside_reads_blocked":  # a setting of the user's
        return False
    if reason != _COMPOUND:
        return True
    # A compound command's request names a safety check among its parts, and is silent about rules.
    rules = state.run.ask_rules if state.run else None
    if rules is None or "classifier_approvable" not in request:
        return False
    return not any(_may_match(rule, request["tool_name"], request["input"]["command"]) for rule in rules)


def _may_match(rule: str, tool: str, command: str) -> bool:
    """Errs towards yes: it is enough that each word of the rule is somewhere in the command."""
    rule_tool, _, pattern = rule.partition("(")
    if rule_tool not in _FILE_RULES and not fnmatch.fnmatchcase(tool, rule_tool):
        return False
    unquoted = re.sub(r"""["'\\]""", "", command)
    return all(word in unquoted for word in re.findall(r"\w+", pattern))
