"""Shows the user the lines that a tool needs, before any is written."""

from host_agent.policy.rules import Rule
from sandcastle.control import Control
from sandcastle.errors import SandcastleError
from sandcastle.git.repository import Repository
from sandcastle.lifecycle import reaching
from sandcastle.lookup import sandboxes_of
from sandcastle.policy import acceptance
from sandcastle.policy.narrowing import includes
from sandcastle.policy.rulebook import policy_of
from sandcastle.registries.learning import learn
from sandcastle.registries.tools import TOOLS
from sandcastle.reporter import Reporter


class NothingLearnedError(SandcastleError):
    pass


def _running_sandbox(repository: Repository) -> Control | None:
    for record in reversed(sandboxes_of(repository)):
        if reaching.state_of(record) == "running":
            return reaching.running(record)
    return None


def propose(tool: str, repository: Repository, reporter: Reporter) -> list[Rule]:
    """The rules that are missing. They have been shown, and the caller asks."""
    if tool not in TOOLS:
        raise SandcastleError(f"`{tool}` is not a tool that sandcastle knows. It knows: {', '.join(TOOLS)}.")
    policy = policy_of(repository.git_folder, acceptance.expected_files(repository).parse().rules)

    def is_listed(rule: Rule) -> bool:
        return any(not other.restricts and includes(other, rule) for other in policy.about(rule.domain))

    def is_open(rule: Rule) -> bool:
        return is_listed(rule) and not any(other.restricts for other in policy.about(rule.domain))

    sandbox = _running_sandbox(repository)
    learned = learn(tool, repository, sandbox, reporter, is_open)
    if not learned:
        asked = "here or in the sandbox" if sandbox else "here, and no sandbox is running"
        raise NothingLearnedError(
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
