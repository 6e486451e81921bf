"""Lends sandboxes the access token of this machine's ChatGPT login.

Its refresh token works only once, so it has one owner: Codex on this machine. Nothing here reads it.
"""

import os
import shlex
import time
from pathlib import Path

from host_agent.api.agent_settings import CHATGPT_DOMAIN, CHATGPT_TOKEN, KEY_NAMES, jwt_claims
from sandcastle.base.errors import SandcastleError
from sandcastle.client.control import Control
from sandcastle.config.user import load_user_config
from sandcastle.connect import sync_policy
from sandcastle.secrets import store
from sandcastle.secrets.store import Binding
from sandcastle.state.records import Record

_READ_ACCESS_TOKEN = r"""sed -n 's/.*"access_token" *: *"\([^"]*\)".*/\1/p'"""


def lent_binding(repository: Path | None) -> Binding:
    """The token is read when it is needed, and never stored."""
    file = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute() / "auth.json"
    command = f"{_READ_ACCESS_TOKEN} {shlex.quote(str(file))}"
    binding = Binding(name=CHATGPT_TOKEN, repository=repository, domains=[CHATGPT_DOMAIN], command=command)
    _check(binding)
    return binding


def _check(binding: Binding) -> None:
    try:
        expiry = jwt_claims(binding.fetch().value).get("exp")
    except SandcastleError:
        raise SandcastleError(
            "Codex on this machine has no ChatGPT login in its auth.json. Run `codex login`, with "
            '`cli_auth_credentials_store = "file"` in its config, or use an API key: sc login codex'
        ) from None
    if isinstance(expiry, int) and expiry < time.time():
        raise SandcastleError(
            "This machine's ChatGPT token has expired. Run `codex` here once, which renews it, and try again."
        )


def loan_to(record: Record) -> Binding | None:
    """None unless that is how the sandbox's Codex signs in."""
    bindings = store.bindings_for(record.repository)
    given = [name for name in KEY_NAMES["codex"] if name in bindings and record.bundle.includes(name)]
    if given[:1] != [CHATGPT_TOKEN] or "codex" in load_user_config().agents.settings().endpoints:
        return None
    return bindings[CHATGPT_TOKEN]


def renew_loan(record: Record, control: Control) -> None:
    """Give the sandbox the present token. If the user has logged out, it loses the one that it had."""
    if binding := loan_to(record):
        try:
            sync_policy.sync(record, control, fetch=[CHATGPT_TOKEN])
        finally:
            _check(binding)  # its message says more than that the value is missing
