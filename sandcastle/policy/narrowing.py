"""Whether a change to `.sc/` lets a sandbox do anything that it could not do before. In doubt, it does."""

from collections.abc import Sequence

from host_agent.policy.rules import Rule
from sandcastle.errors import SandcastleError
from sandcastle.policy.project_files import ProjectFiles


def only_narrows(old: ProjectFiles, new: ProjectFiles) -> bool:
    """Raises if `new` has an error."""
    after = new.parse()
    try:
        before = old.parse()
    except SandcastleError:  # accepted under another version of sandcastle
        return False
    return (
        after.config == before.config
        and new.setup in ("", old.setup)
        and new.start in ("", old.start)
        and rules_only_narrow(before.rules, after.rules)
    )


def rules_only_narrow(old: Sequence[Rule], new: Sequence[Rule]) -> bool:
    """A new `ask` counts as narrowing: nothing passes under it without the user."""
    granted = (rule for rule in set(new) - set(old) if not rule.restricts)
    lifted = (rule for rule in set(old) - set(new) if rule.restricts)
    return all(any(r.action == rule.action and includes(r, rule) for r in old) for rule in granted) and all(
        any(r.action in (rule.action, "deny") and includes(r, rule) for r in new) for rule in lifted
    )


def includes(wide: Rule, narrow: Rule) -> bool:
    """Every request that `narrow` is about, `wide` is about too."""
    itself, below = narrow.domain, f"*.{narrow.domain}"
    names = {"=": [itself], "*.": [below], "": [itself, below]}[narrow.scope]
    if narrow.port:
        ports_fit = wide.covers_port(narrow.port)
    else:
        ports_fit = not wide.port and (wide.restricts or not narrow.restricts)
    return (
        ports_fit
        and all(map(wide.covers_domain, names))
        and (not wide.methods or bool(narrow.methods and narrow.methods <= wide.methods))
        and wide.path in (None, narrow.path)
    )
