from collections.abc import Iterable, Sequence

from host_agent.policy.ci_files import defines_ci


def some(names: Sequence[str], shown: int = 8) -> str:
    """A list that stays short, and on one line."""
    listed = ", ".join(name[:200].replace("\n", "\\n") for name in names[:shown])
    return listed + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sets_policy(path: str) -> bool:
    return path.partition("/")[0].casefold() == ".sc"


def is_sensitive(path: str) -> bool:
    return sets_policy(path) or defines_ci(path)


def policy_warning(changed: Iterable[str]) -> str | None:
    """A line about `.sc/` and a line about CI, where each has changed."""
    paths, lines = list(dict.fromkeys(changed)), []
    if policy := [path for path in paths if sets_policy(path)]:
        lines.append(
            f"The sandbox changed {some(policy)}. "
            "That folder sets what sandboxes may do: read it before you merge."
        )
    if ci := [path for path in paths if defines_ci(path)]:
        lines.append(
            f"The sandbox changed CI definitions: {some(ci)}. "
            "CI runs them with the repository's secrets: read them before you push or merge."
        )
    return "\n".join(lines) or None
