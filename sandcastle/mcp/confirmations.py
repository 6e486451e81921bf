"""Puts a tool's question to the user, through the client. The model has no way to answer it."""

from collections.abc import Awaitable, Callable
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from sandcastle.mcp.call import Ending, Failed, Finished, NeedsConfirmation

_KEY = "confirm"
# A form with no field is one that a client may accept without showing it.
_FORM = {
    "type": "object",
    "properties": {_KEY: {"type": "boolean", "title": "Yes, go ahead", "default": False}},
    "required": [_KEY],
}


async def with_confirmations(
    context: ServerRequestContext[Any],
    params: types.CallToolRequestParams,
    attempt: Callable[[list[str]], Awaitable[Ending]],
) -> Finished | Failed | types.InputRequiredResult:
    """Since MCP 2026, a server returns its question and is called again. Before, it asks mid-call."""
    returns_questions = context.protocol_version in MODERN_PROTOCOL_VERSIONS
    passed: list[str] = []
    if returns_questions and params.request_state:  # sealed by the SDK, to this tool and these arguments
        asked = NeedsConfirmation.model_validate_json(params.request_state)
        if not _is_yes((params.input_responses or {}).get(_KEY)):
            return _declined(asked)
        passed = asked.passed
    while isinstance(ending := await attempt(passed), NeedsConfirmation):
        if not _can_ask(context):
            return _cannot_ask(ending)
        if returns_questions:
            form = types.ElicitRequestFormParams(message=ending.question, requested_schema=_FORM)
            return types.InputRequiredResult(
                input_requests={_KEY: types.ElicitRequest(params=form)},
                request_state=ending.model_dump_json(),
            )
        try:
            answer = await context.session.elicit_form(ending.question, _FORM, context.request_id)
        except MCPError:
            return _cannot_ask(ending)
        if not _is_yes(answer):
            return _declined(ending)
        passed = ending.passed
    return ending


def _can_ask(context: ServerRequestContext[Any]) -> bool:
    capabilities = context.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def _is_yes(answer: object) -> bool:
    return (
        isinstance(answer, types.ElicitResult)
        and answer.action == "accept"
        and (answer.content or {}).get(_KEY) is True
    )


def _declined(asked: NeedsConfirmation) -> Failed:
    return Failed(
        error=f"The user did not confirm this, so nothing was done: {asked.question}\n"
        f"Do not ask again. If the user wants it after all, they can {asked.instead}"
    )


def _cannot_ask(asked: NeedsConfirmation) -> Failed:
    return Failed(
        error=f"This needs the user's confirmation, and this client cannot ask for it: {asked.question}\n"
        f"Nothing was done. Tell the user, who can {asked.instead}"
    )
