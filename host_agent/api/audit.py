"""The audit log's format: one JSON object a line, each carrying a hash of itself and of all before it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from host_agent.api.base import Call

FORMAT = 1


def chain_hash(previous_hash: str, record: Mapping[str, Any]) -> str:
    """The first record's `previous_hash` is empty."""
    content = {key: value for key, value in record.items() if key != "hash"}
    return hashlib.sha256((previous_hash + json.dumps(content, sort_keys=True)).encode()).hexdigest()


class FollowLog(Call):
    """Sends the log from a byte offset as STDOUT frames, and goes on as it grows."""

    offset: int
