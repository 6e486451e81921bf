"""Lends sandboxes the access token of this machine's ChatGPT login.

Its refresh token works only once, so it has one owner: Codex on this machine. Nothing here reads it.
"""

import os
import shlex
import time
from pathlib import Path

from host_agent.catalog.agents.base import Agent
from host_agent.catalog.providers.openai import CHATGPT, CHATGPT_TOKEN, jwt_claims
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
    binding = Binding(name=CHATGPT_TOKEN, repository=repository, domains=[CHATGPT.domain], command=command)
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


def loan_to(record: Record, agent: Agent) -> Binding | None:
    """The token's binding, or None unless the agent logs in with it in this sandbox."""
    if CHATGPT_TOKEN not in agent.key_names:
        return None
    bindings = store.bindings_for(record.repository)
    given = [name for name in agent.key_names if name in bindings and record.bundle.includes(name)]
    if given[:1] != [CHATGPT_TOKEN] or agent.name in load_user_config().agents.settings().endpoints:
        return None
    return bindings[CHATGPT_TOKEN]


def renew_loan(record: Record, agent: Agent, control: Control) -> None:
    """Give the sandbox the present token. If the user has logged out, it loses the one that it had."""
    if binding := loan_to(record, agent):
        try:
            sync_policy.sync(record, control, fetch=[CHATGPT_TOKEN])
        finally:
            _check(binding)  # its message says more than that the value is missing
