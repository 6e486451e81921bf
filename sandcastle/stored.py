"""Reads and writes the JSON files that sandcastle keeps. Each has a `format`, which is its version."""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from host_agent.api.files import write_atomically
from sandcastle.errors import SandcastleError


class Stored(BaseModel):
    """Keeps fields that it does not know, so an older `sc` loses nothing that a newer one wrote."""

    model_config = ConfigDict(extra="allow", defer_build=True, hide_input_in_errors=True)

    format: int = 1


def load[T: Stored](model: type[T], path: Path) -> T:
    """Raises FileNotFoundError if there is no such file."""
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > model.model_fields["format"].default:
            raise SandcastleError(f"{path} was written by a newer sandcastle. Upgrade to read it.")
        return model.model_validate(content)
    except (ValueError, KeyError, TypeError):
        raise SandcastleError(f"{path} is damaged. Restore it from a backup, or move it away.") from None


def save(content: Stored, path: Path) -> None:
    write_atomically(path, content.model_dump_json(indent=2) + "\n")
