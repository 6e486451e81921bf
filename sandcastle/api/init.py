"""Proposes a `.sc/` folder, and the rules that a package manager needs. No existing file is replaced."""

import json
import shutil
from typing import Literal

from host_agent.policy.parser import GRAMMAR, parse_rules
from host_agent.policy.rules import Rule, RuleError
from sandcastle.api.lookup import sandboxes_of
from sandcastle.api.secrets import set_secret
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.config.parsing import read_text
from sandcastle.config.project import ALLOWLIST
from sandcastle.connect import connection, sync_policy
from sandcastle.policy import accepted, edit
from sandcastle.policy.narrowing import includes
from sandcastle.policy.project_files import PATHS
from sandcastle.policy.rules import policy_of
from sandcastle.registries.discovery import learn
from sandcastle.registries.installers import installers_for
from sandcastle.registries.package_managers import PACKAGE_MANAGERS
from sandcastle.secrets.store import bindings_for
from sandcastle.state.repository import Repository

__all__ = ["confirmed_rules_for", "initialize"]

_HEADING = f"# What sandboxes may reach, beside the agents' APIs and GitHub.\n# {GRAMMAR}"
_GH_COMMAND = "gh auth token"


class NoRegistryFoundError(SandcastleError):
    pass


def _running_sandbox(repository: Repository) -> Control | None:
    for record in reversed(sandboxes_of(repository)):
        if connection.state_of(record) == "running":
            return connection.running(record)
    return None


def _propose(tool: str, repository: Repository, reporter: Reporter) -> list[Rule]:
    """Show and return the rules that the package manager needs and lacks."""
    if tool not in PACKAGE_MANAGERS:
        raise SandcastleError(
            f"`{tool}` is not a tool that sandcastle knows. It knows: {', '.join(PACKAGE_MANAGERS)}."
        )
    policy = policy_of(repository.git_folder, accepted.expected_files(repository).parse().rules)

    def is_listed(rule: Rule) -> bool:
        return any(not other.restricts and includes(other, rule) for other in policy.about(rule.domain))

    def is_open(rule: Rule) -> bool:
        return is_listed(rule) and not any(other.restricts for other in policy.about(rule.domain))

    sandbox = _running_sandbox(repository)
    learned = learn(tool, repository, sandbox, reporter, is_open)
    if not learned:
        asked = "here or in the sandbox" if sandbox else "here, and no sandbox is running"
        raise NoRegistryFoundError(
            f"No file of this repository names a registry for {tool}, and {tool} named none {asked}. "
            "Try again where it is installed, or run it in the sandbox and see `sc log --denied`."
        )
    missing = {rule: source for rule, source in learned.items() if not is_listed(rule)}
    if missing:
        width = max(len(str(rule)) for rule in missing)
        lines = [f"  {rule!s:{width}}  # from {source}" for rule, source in missing.items()]
        reporter.note("\n".join([f"{tool} needs:", *lines]))
    else:
        reporter.note(f"All that {tool} needs is listed: {', '.join(rule.domain for rule in learned)}.")
    return list(missing)


def confirmed_rules_for(tool: str, repository: Repository, reporter: Reporter) -> list[Rule]:
    """The rules that a package manager lacks. Raises unless the user agrees to add them."""
    rules = _propose(tool, repository, reporter)
    if rules and not reporter.confirm("Add these lines?"):
        hint = "" if reporter.attended else " -y adds them."
        raise SandcastleError(f"Nothing was added.{hint}")
    return rules


def initialize(repository: Repository, reporter: Reporter) -> None:
    tree = repository.working_tree
    accepted.checked_files(repository)
    _offer_root_allowlist(repository, reporter)
    if not (tree / ALLOWLIST).exists():
        edit.write_allowlist_text(repository, _HEADING, reporter)
        reporter.note(f"Wrote {ALLOWLIST}.")

    installers = installers_for(tree)
    for installer in installers:
        try:
            rules = _propose(installer.tool, repository, reporter)
        except NoRegistryFoundError:
            reporter.note(f"Once a sandbox is running, find its registry: sc allow --for {installer.tool}")
            continue
        if rules and _confirm_write(f"Add these lines to {ALLOWLIST}?", reporter):
            edit.write_rules(repository, rules, reporter, installer.tool)
    if commands := [command for installer in installers for command in installer.commands]:
        _offer_file(repository, "setup", ["#!/bin/bash", "set -euo pipefail", "", *commands], reporter)
    if packages := [installer.package for installer in installers if installer.package]:
        _offer_file(repository, "config", [f"packages = {json.dumps(packages)}"], reporter)

    _offer_github_login(repository, reporter)
    if (tree / ".env").is_file():
        reporter.note("To give sandboxes the secrets in .env: sc secret import")
    sync_policy.sync_all(repository, reporter)
    reporter.note(f"\nNext: {_next_step(repository)}")


def _next_step(repository: Repository) -> str:
    """A bare `sc start` would make a second sandbox, and leave the first one without its dependencies."""
    existing = [record for record in sandboxes_of(repository) if not record.one_shot]
    waiting = [record for record in existing if "setup" in record.scripts_due]
    if waiting and accepted.accepted_files(repository).setup:
        return f"`sc start {waiting[-1].name}` runs {PATHS['setup']} in the sandbox that you have."
    return 'sc prompt "TASK"' if existing else "sc start"


def _confirm_write(question: str, reporter: Reporter) -> bool:
    agreed = reporter.confirm(question)
    if not agreed and not reporter.attended:
        reporter.note("Not written. -y writes it.")
    return agreed


def _offer_root_allowlist(repository: Repository, reporter: Reporter) -> None:
    try:
        text = read_text(repository.working_tree / "allowlist.txt")
        rules = parse_rules(text, "allowlist.txt")
    except (RuleError, SandcastleError) as error:
        reporter.note(f"{error}\nMend that and run `sc init` again to adopt allowlist.txt.")
        return
    listed = set(accepted.checked_files(repository).parse().rules)
    if missing := [rule for rule in rules if rule not in listed]:
        reporter.note("\n  ".join(["allowlist.txt, at the repository's root, has:", *map(str, missing)]))
        question = f"Copy it to {ALLOWLIST}?"
        if not accepted.load_accepted(repository).used:
            if not _confirm_write(question, reporter):
                return
        elif not reporter.confirm_in_person(question):  # by now an agent may have written it
            reporter.note("Not copied. After the first use, that takes a yes on a terminal, and not -y.")
            return
        if len(missing) == len(rules):
            edit.write_allowlist_text(repository, text, reporter)
            reporter.note(f"Copied to {ALLOWLIST}, which is the one that sandboxes follow.")
        else:
            edit.write_rules(repository, missing, reporter, "From allowlist.txt")


def _offer_file(
    repository: Repository, key: Literal["config", "setup"], lines: list[str], reporter: Reporter
) -> None:
    name = PATHS[key]
    if (repository.working_tree / name).exists():
        reporter.note(f"{name} is already there, and stays as it is.")
        return
    reporter.note("\n  ".join([f"{name} could be:", *lines]))
    if _confirm_write(f"Write {name}?", reporter):
        edit.create_file(repository, key, "\n".join(lines) + "\n")
        reporter.note(f"Wrote {name}.")


def _offer_github_login(repository: Repository, reporter: Reporter) -> None:
    if {"GH_TOKEN", "GITHUB_TOKEN"} & bindings_for(repository.git_folder).keys() or not shutil.which("gh"):
        return
    question = f"Let sandboxes use your GitHub login, which they cannot read (`{_GH_COMMAND}`, never stored)?"
    if not reporter.confirm_in_person(question):
        reporter.note(
            f"To let sandboxes push to GitHub: sc secret set GH_TOKEN --from-command '{_GH_COMMAND}'"
        )
        return
    try:
        set_secret("GH_TOKEN", repository, reporter, command=_GH_COMMAND)
    except SandcastleError as error:
        reporter.note(f"{error}\nRun `gh auth login`, then `sc init` again.")
