from collections.abc import Iterable, Sequence


def some(names: Sequence[str], shown: int = 8) -> str:
    """A list that stays short, and on one line."""
    listed = ", ".join(name[:200].replace("\n", "\\n") for name in names[:shown])
    return listed + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def policy_warning(changed: Iterable[str]) -> str | None:
    if paths := [path for path in changed if path.partition("/")[0].casefold() == ".sc"]:
        return (
            f"The sandbox changed {some(paths)}. "
            "That folder sets what sandboxes may do: read it before you merge."
        )
    return None
