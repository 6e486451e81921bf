"""The `[git]` table of `.sc/config.toml`."""

import re
from typing import Annotated

from pydantic import AfterValidator

from host_agent.api.base import Strict
from sandcastle.git.addresses import remote_repository, web_address


def _as_address(text: str) -> str:
    text = text.strip()
    if re.fullmatch(r"[\w-]+/[\w.-]+/?", text):
        text = f"https://github.com/{text}"
    elif re.match(r"[\w-]+(?:\.[\w-]+)+/", text):
        text = f"https://{text}"
    address = web_address(text)
    repository = remote_repository(address) if address else None
    if (
        not repository
        or "*" in text
        or (repository.domain == "github.com" and repository.path.count("/") != 1)
    ):
        raise ValueError("name one repository, as `OWNER/NAME` on GitHub or by the address that you clone")
    return f"https://{repository}"


class GitConfig(Strict):
    read: list[Annotated[str, AfterValidator(_as_address)]] = []
    """Other repositories that the user's token may read."""
