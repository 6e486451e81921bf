"""What `sc init` proposes. It replaces no file, so it can be run again."""

import json
import shutil
from typing import Literal

from host_agent.policy.parser import GRAMMAR, parse_rules
from host_agent.policy.rules import RuleError
from sandcastle.config.project import ALLOWLIST
from sandcastle.config.reading import read_text
from sandcastle.errors import SandcastleError
from sandcastle.git.repository import Repository
from sandcastle.lookup import sandboxes_of
from sandcastle.policy import acceptance, editing, telling
from sandcastle.policy.project_files import PATHS
from sandcastle.registries.installers import installers_for
from sandcastle.registries.proposing import NothingLearnedError, propose
from sandcastle.reporter import Reporter
from sandcastle.secrets.binding import set_secret
from sandcastle.secrets.store import bindings_for

_HEADING = f"# What sandboxes may reach, beside the agents' APIs and GitHub.\n# {GRAMMAR}"
_GH_COMMAND = "gh auth token"


def initialize(repository: Repository, reporter: Reporter) -> None:
    tree = repository.working_tree
    acceptance.checked_files(repository)
    _offer_root_allowlist(repository, reporter)
    if not (tree / ALLOWLIST).exists():
        editing.write_allowlist_text(repository, _HEADING, reporter)
        reporter.note(f"Wrote {ALLOWLIST}.")

    installers = installers_for(tree)
    for installer in installers:
        try:
            rules = propose(installer.tool, repository, reporter)
        except NothingLearnedError:
            reporter.note(f"Once a sandbox is running, find its registry: sc allow --for {installer.tool}")
            continue
        if rules and _agrees(f"Add these lines to {ALLOWLIST}?", reporter):
            editing.write_rules(repository, rules, reporter, installer.tool)
    if commands := [command for installer in installers for command in installer.commands]:
        _offer_file(repository, "setup", ["#!/bin/bash", "set -euo pipefail", "", *commands], reporter)
    if packages := [installer.package for installer in installers if installer.package]:
        _offer_file(repository, "config", [f"packages = {json.dumps(packages)}"], reporter)

    _offer_github_login(repository, reporter)
    if (tree / ".env").is_file():
        reporter.note("To give sandboxes the secrets in .env: sc secret import")
    telling.tell_all(repository, reporter)
    reporter.note(f"\nNext: {_next_step(repository)}")


def _next_step(repository: Repository) -> str:
    """A bare `sc start` would make a second sandbox, and leave the first one without its dependencies."""
    existing = [record for record in sandboxes_of(repository) if not record.one_shot]
    waiting = [record for record in existing if "setup" in record.scripts_due]
    if waiting and acceptance.accepted_files(repository).setup:
        return f"`sc start {waiting[-1].name}` runs {PATHS['setup']} in the sandbox that you have."
    return 'sc prompt "TASK"' if existing else "sc start"


def _agrees(question: str, reporter: Reporter) -> bool:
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
    listed = set(acceptance.checked_files(repository).parse().rules)
    if missing := [rule for rule in rules if rule not in listed]:
        reporter.note("\n  ".join(["allowlist.txt, at the repository's root, has:", *map(str, missing)]))
        question = f"Copy it to {ALLOWLIST}?"
        if not acceptance.ledger_of(repository).used:
            if not _agrees(question, reporter):
                return
        elif not reporter.confirm_in_person(question):  # by now an agent may have written it
            reporter.note("Not copied. After the first use, that takes a yes on a terminal, and not -y.")
            return
        if len(missing) == len(rules):
            editing.write_allowlist_text(repository, text, reporter)
            reporter.note(f"Copied to {ALLOWLIST}, which is the one that sandboxes follow.")
        else:
            editing.write_rules(repository, missing, reporter, "From allowlist.txt")


def _offer_file(
    repository: Repository, key: Literal["config", "setup"], lines: list[str], reporter: Reporter
) -> None:
    name = PATHS[key]
    if (repository.working_tree / name).exists():
        reporter.note(f"{name} is already there, and stays as it is.")
        return
    reporter.note("\n  ".join([f"{name} could be:", *lines]))
    if _agrees(f"Write {name}?", reporter):
        editing.create_file(repository, key, "\n".join(lines) + "\n")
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
