"""Sets, imports and removes secrets, and updates the running sandboxes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypedDict

from host_agent.api.mcp import owner_of
from host_agent.policy.parser import parse_rule
from host_agent.policy.rules import Rule, RuleError
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.config.parsing import read_text
from sandcastle.connect import sync_policy
from sandcastle.policy import accepted, edit
from sandcastle.policy.rules import policy_of
from sandcastle.secrets import store
from sandcastle.secrets.env_file import parse_env, secret_names
from sandcastle.secrets.names import MAX_LENGTH, WELL_KNOWN, check_name, is_name, usable_value
from sandcastle.secrets.store import Binding, Variable
from sandcastle.state.repository import GitError, Repository, git

__all__ = [
    "MAX_LENGTH",
    "ListedSecret",
    "confirm_domains",
    "import_env",
    "is_name",
    "list_secrets",
    "remove_secret",
    "set_secret",
]


class ListedSecret(TypedDict):
    """A secret without its value, or with the source `plain`, a variable that agents can read."""

    name: str
    scope: Literal["repository", "global"]
    source: Literal["stored", "command", "env", "plain"]
    domains: list[str]
    in_url: bool


def list_secrets(repository: Repository | None) -> list[ListedSecret]:
    """The repository's secrets and variables and the global ones, sorted by name."""
    scope = repository.git_folder if repository else None
    entries = store.variables_for(scope) | store.bindings_for(scope)
    return [_listed(entries[name]) for name in sorted(entries)]


def _listed(entry: Binding | Variable) -> ListedSecret:
    scope: Literal["repository", "global"] = "repository" if entry.repository else "global"
    listed = ListedSecret(name=entry.name, scope=scope, source="plain", domains=[], in_url=False)
    if isinstance(entry, Binding):
        listed["source"] = "command" if entry.command else "env" if entry.variable else "stored"
        listed["domains"], listed["in_url"] = entry.domains, entry.in_url
    return listed


def set_secret(
    name: str,
    repository: Repository | None,
    reporter: Reporter,
    *,
    value: str | None = None,
    command: str | None = None,
    variable: str | None = None,
    domains: Sequence[str] = (),
    in_url: bool = False,
) -> None:
    """Set it for one repository, or with None for all. With no `domains`, it keeps its present ones."""
    binding, wanted = _new_binding(name, repository, domains)
    binding.in_url |= in_url
    binding.command, binding.variable = command, variable
    binding.value = None if value is None else usable_value(name, value)
    binding.fetch()  # a source that does not work is refused now, and not at the next start
    save_and_sync([binding], wanted, repository, reporter)


def confirm_domains(
    name: str, repository: Repository | None, domains: Sequence[str], reporter: Reporter
) -> list[str]:
    """The domains to set. One that the secret has now is dropped only if the user agrees."""
    binding, _ = _new_binding(name, repository, domains)
    earlier = store.bindings_for(binding.repository).get(name)
    dropped = [domain for domain in earlier.domains if domain not in binding.domains] if earlier else []
    if not dropped:
        return list(domains)
    listed = ", ".join(dropped)
    if reporter.confirm(f"{name} now goes to {listed}. Stop sending it there?"):
        reporter.note(f"{name} will no longer go to {listed}.")
        return list(domains)
    if reporter.attended:
        return [*dropped, *domains]
    flags = " ".join(f"--domain {domain}" for domain in [*dropped, *binding.domains])
    raise SandcastleError(
        f"{name} now goes to {listed}, and --domain replaces its domains. Nothing was changed.\n"
        f"To keep them, give them all: {flags}\nTo drop them, add -y."
    )


def _new_binding(
    name: str, repository: Repository | None, domains: Sequence[str] = ()
) -> tuple[Binding, list[Rule]]:
    """A binding with no value yet, and the rules that would let the secret be used."""
    check_name(name)
    if name in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        raise SandcastleError(
            f"{name} cannot be hidden this way: AWS requests are signed with a key, and do not carry it. "
            "Lend a profile instead, with a line such as [aws.lend.staging] in your sandcastle config."
        )
    scope = repository.git_folder if repository else None
    present = store.bindings_for(scope).get(name)
    earlier = None if domains else present
    service = WELL_KNOWN.get(name.rpartition("/")[2])
    rare = service.rare_domains if service and not domains else ()
    if earlier:
        domains = earlier.domains
    elif service and not domains:
        domains = [*service.domains, *rare]
    if not domains:
        raise SandcastleError(f"Say where {name} may go: sc secret set {name} --domain api.example.com")
    rules = [_exact_rule(each.strip()) for typed in domains for each in typed.split(",")]
    binding = Binding(
        name=name,
        repository=scope,
        domains=list(dict.fromkeys(rule.domain for rule in rules)),
        in_url=bool(earlier and earlier.in_url),
    )
    # A new value for an old binding must not bring back a line that the user took out.
    already_bound = present.domains if present and present.repository == scope else []
    if owner_of(name):  # a stdio MCP server has rules of its own
        return binding, []
    return binding, [rule for rule in rules if rule.domain not in (*rare, *already_bound)]


def _exact_rule(domain: str) -> Rule:
    if "*" in domain or len(domain.split()) != 1:
        raise SandcastleError(
            f"`{domain}`: a secret is bound to exact names. Give each, as in --domain api.example.com."
        )
    try:
        return parse_rule("=" + domain.removeprefix("="))
    except RuleError as error:
        raise SandcastleError(f"--domain {error}") from None


def save_and_sync(
    entries: Sequence[Binding | Variable],
    wanted: Sequence[Rule],
    repository: Repository | None,
    reporter: Reporter,
) -> None:
    bindings = [entry for entry in entries if isinstance(entry, Binding)]
    if repository:
        project = accepted.expected_files(repository).parse()
        policy = policy_of(repository.git_folder, project.rules, adding=bindings, servers=project.servers)
        if missing := [rule for rule in wanted if not any(policy.about(rule.domain))]:
            edit.write_rules(repository, missing, reporter)
        for rule in wanted:
            decision = policy.decide_connection(rule.domain, rule.port or 443)
            if rule not in missing and decision.verdict == "deny":
                reporter.note(f"Sandboxes cannot reach {rule.domain} yet: {decision.reason}.")
    else:
        policy = policy_of(None, [])
        for rule in (rule for rule in wanted if not any(policy.about(rule.domain))):
            reporter.note(f"Each repository that uses it must allow its domain: sc allow {rule}")
    store.save(*entries)
    for binding in bindings:
        reporter.note(
            f"{binding.name} is set for {_scope_name(repository)}, and goes to {', '.join(binding.domains)}."
        )
    sync_policy.sync_all(repository, reporter, fetch=[binding.name for binding in bindings])


def remove_secret(name: str, repository: Repository | None, reporter: Reporter) -> None:
    check_name(name)
    if not store.remove(name, repository.git_folder if repository else None):
        is_global = name in store.bindings_for(None) or name in store.variables_for(None)
        hint = f"It is global: sc secret rm --global {name}" if is_global else "See `sc secret ls`."
        raise SandcastleError(f"{name} is not set for {_scope_name(repository)}. {hint}")
    reporter.note(f"{name} is removed for {_scope_name(repository)}.")
    if name in store.bindings_for(None):
        reporter.note(f"The global {name} takes its place.")
    sync_policy.sync_all(repository, reporter, fetch=[name])


def _scope_name(repository: Repository | None) -> str:
    return "this repository" if repository else "all repositories"


def import_env(file: Path, repository: Repository | None, reporter: Reporter) -> None:
    """A file with a bad line changes nothing. A secret that cannot be bound is named, after the rest are."""
    if not file.exists():
        raise SandcastleError(f"There is no file {file}.")
    entries = parse_env(read_text(file), str(file))
    if empty := [entry.name for entry in entries if not entry.value]:
        reporter.note(f"Skipped, as they are empty: {', '.join(empty)}.")
    if not (entries := [entry for entry in entries if entry.value]):
        raise SandcastleError(f"{file} has no NAME=VALUE line to import.")
    scope = repository.git_folder if repository else None
    secret = secret_names(entries, {*WELL_KNOWN, *store.bindings_for(scope)})

    taken: list[Binding | Variable] = []
    wanted: list[Rule] = []
    refusals = []
    for entry in (entry for entry in entries if entry.name in secret):
        try:
            binding, rules = _new_binding(entry.name, repository)
            binding.value = usable_value(entry.name, entry.value)
        except SandcastleError as error:
            refusals.append(f"{file}:{entry.line}: {error}")
        else:
            taken.append(binding)
            wanted += rules

    if plain := [entry for entry in entries if entry.name not in secret]:
        names = ", ".join(entry.name for entry in plain)
        if reporter.confirm(
            f"These look like no secrets: {names}. Pass them as variables that agents can read?"
        ):
            taken += [Variable(name=entry.name, repository=scope, value=entry.value) for entry in plain]
            reporter.note(f"Passed as plain variables, which agents can read: {names}.")
        else:
            reporter.note(f"Left out, as they look like no secrets: {names}. -y passes them as variables.")
    if secret and repository and _could_be_copied_in(file, repository):
        reporter.note(
            f"git does not ignore {file}, so a commit or --dirty would carry the real values into a sandbox. "
            "Add it to .gitignore."
        )
    if taken:
        save_and_sync(taken, wanted, repository, reporter)
    if refusals:
        raise SandcastleError("\n  ".join(["These look like secrets, and were not imported:", *refusals]))


def _could_be_copied_in(file: Path, repository: Repository) -> bool:
    try:
        listing = ("ls-files", "--cached", "--others", "--exclude-standard", "--", str(file.resolve()))
        return bool(git(repository.working_tree, *listing))
    except GitError:  # it is outside the repository
        return False
