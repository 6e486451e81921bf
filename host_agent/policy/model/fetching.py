"""Refuses a request to a model whose body would make the provider reach the network, past the allowlist."""

import json
from collections.abc import Iterable
from typing import Any

from host_agent.catalog.providers.base import Provider
from host_agent.policy.decision import Decision
from host_agent.policy.model.routes import refuse_fetching

# Parsed, each costs up to a hundred bytes. A conversation of a million tokens has far fewer.
MAX_VALUES = 1_000_000


def has_too_many_values(document: bytes) -> bool:
    """Whether JSON from a sandbox could take too much memory to parse."""
    return sum(map(document.count, b",[{")) > MAX_VALUES


def judge_body(body: bytes, providers: Iterable[Provider]) -> Decision | None:
    """A refusal, or None. `body` is already decompressed."""
    if has_too_many_values(body):
        return Decision("deny", "the request to the model has too many parts to be checked")
    try:
        request = json.loads(body.decode(), object_pairs_hook=_unambiguous)
        if not isinstance(request, dict):
            raise ValueError
        fetches = (found for provider in providers for found in provider.find_fetches(request))
        what = next(fetches, None)
    except (ValueError, RecursionError):
        return Decision("deny", "the request to the model is not one JSON object with no key repeated")
    return refuse_fetching(what) if what else None


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("parsers differ on which of two values counts")
    return found
