"""What the log says of a change of policy."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from host_agent.api.settings import Secret, Settings

# Other text, such as a variable's value or a server's address, might hold a credential.
_SAFE_TO_QUOTE = ("private_networks", "token_routes", "git.", "agents.models")
_VERDICTS = ("allow", "ask", "deny")


def changed_secrets(old: Mapping[str, Secret], new: Mapping[str, Secret]) -> dict[str, list[str]]:
    """The domains of each secret that changed. A removed secret has none."""
    names = sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
    return {name: new[name].domains if name in new else [] for name in names}


def changed_settings(old: Settings, new: Settings) -> dict[str, str]:
    """By dotted name, each one's new value: `set` where it is not quoted, and `unset` for the default."""
    before, after = (
        dict(_leaves("", each.model_dump(mode="json", exclude={"rules"}, exclude_defaults=True)))
        for each in (old, new)
    )
    changed = {
        name: _loggable(name, value) for name, value in after.items() if (name, value) not in before.items()
    }
    return changed | {name: "unset" for name in before if name not in after}


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and (value or not name):
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}".removeprefix("."), inner)
    else:
        yield name, value


def _loggable(name: str, value: Any) -> str:
    if name.startswith(_SAFE_TO_QUOTE) or isinstance(value, int | float) or value in _VERDICTS:
        return value if isinstance(value, str) else json.dumps(value)
    return "set"
