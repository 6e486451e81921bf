"""Hides the secrets that come with a project, a deployment or a Worker in Vercel's and Cloudflare's replies.

Names stay, so that an agent can still see which variables are set.
"""

import re
from typing import Any

MASK = "[hidden by sandcastle]"

_SECRET_TEXT = re.compile(
    r"(?!next|page|continuation).*(?:secret|token|password|api_?key|invite_?code|verification_key)", re.I
)
_VARIABLES = ("env", "envs", "buildEnv", "env_vars")
_ABOUT_A_VARIABLE = ("id", "key", "name", "type", "target", "gitBranch", "customEnvironmentIds")
_BINDING_VALUES = ("text", "json", "key_base64", "key_jwk")


def masked(document: Any) -> Any:
    """A copy of a JSON value. Raises RecursionError if it is nested too deeply."""
    if isinstance(document, list):
        return [masked(item) for item in document]
    if not isinstance(document, dict):
        return document
    is_binding = "type" in document
    return {
        name: MASK if is_binding and name in _BINDING_VALUES else _masked_field(name, value)
        for name, value in document.items()
    }


def _masked_field(name: str, value: Any) -> Any:
    if isinstance(value, str):
        return MASK if value and _SECRET_TEXT.fullmatch(name) else value
    if name == "protectionBypass" and isinstance(value, dict):
        return {}  # its keys are the secrets
    if name == "deployHooks" and isinstance(value, list):
        # A hook's id is the secret part of its URL.
        return [_only(("name", "ref"), hook) for hook in value]
    if name in _VARIABLES and isinstance(value, dict):
        return {key: _only(_ABOUT_A_VARIABLE, variable) for key, variable in value.items()}
    if name in _VARIABLES and isinstance(value, list):
        # A deployment lists only the names.
        return [each if isinstance(each, str) else _only(_ABOUT_A_VARIABLE, each) for each in value]
    return masked(value)


def _only(shown: tuple[str, ...], value: Any) -> Any:
    """With every field hidden but these, and those that are numbers, booleans or null."""
    if isinstance(value, dict):
        return {name: inner if name in shown else _hidden(inner) for name, inner in value.items()}
    return _hidden(value)


def _hidden(value: Any) -> Any:
    return MASK if isinstance(value, str | list | dict) else value
