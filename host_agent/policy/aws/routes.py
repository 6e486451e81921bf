"""How a REST service tells its operations apart: by method, path, query and, in S3, headers."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

type Query = Sequence[tuple[str, str]]

_LABEL, _GREEDY = "{}", "{+}"


@dataclass(frozen=True)
class Route:
    method: str
    segments: tuple[str, ...]
    marks: frozenset[tuple[str, str]]
    """What the query must have. An empty value stands for any."""
    headers: frozenset[str]
    """The headers that the request must have."""
    parameters: frozenset[str] | None
    """The other parameters that the query may have. None allows any."""

    @property
    def identity(self) -> object:
        return self.method, self.segments, self.marks, self.headers

    @cached_property
    def _path(self) -> re.Pattern[str]:
        wild = {_LABEL: "[^/]+", _GREEDY: ".+"}
        return re.compile("".join(f"/{wild.get(each) or re.escape(each)}" for each in self.segments) + "/?")

    @property
    def _precision(self) -> list[int]:
        return [{_GREEDY: 0, _LABEL: 1}.get(segment, 2) for segment in self.segments]

    def matches(self, method: str, path: str, query: Query, headers: Container[str]) -> bool:
        return (
            method == self.method
            and bool(self._path.fullmatch(path))
            and self.marks <= {*query, *((name, "") for name, _ in query)}
            and all(name in headers for name in self.headers)
        )

    def outranks(self, other: "Route") -> bool:
        """Smithy's rule for two matching routes: the more literal path wins, then the fuller query."""
        if self.segments != other.segments:
            return self._precision > other._precision
        return (self.marks | self.headers) > (other.marks | other.headers)

    def unknown_parameters(self, query: Query) -> list[str]:
        """The parameters that it does not take. They might select an operation that the model lacks."""
        return [
            name
            for name, value in query
            if self.parameters is not None
            and name not in self.parameters
            and not {(name, value), (name, "")} & self.marks
        ]


def read_route(http: Any, request: Any, shapes: Any, *, is_s3: bool) -> Route:
    path, _, query = http["requestUri"].partition("?")
    segments = tuple(
        _GREEDY if each.endswith("+}") else _LABEL if each.startswith("{") else each
        for each in path.split("/")
        if each
    )
    members = request.get("members", {})
    in_query = {key: each for key, each in members.items() if each.get("location") == "querystring"}
    takes_any = any(shapes[each["shape"]]["type"] == "map" for each in in_query.values())
    # `x-id` is a hint that newer SDKs add, and that AWS ignores.
    parameters = frozenset({"x-id", *(each.get("locationName", key) for key, each in in_query.items())})
    required = [members[key] for key in request.get("required", [])] if is_s3 else []
    marks = [(each["locationName"], "") for each in required if each.get("location") == "querystring"]
    return Route(
        http["method"],
        segments,
        frozenset([*parse_qsl(query, keep_blank_values=True), *marks]),
        frozenset(each["locationName"].lower() for each in required if each.get("location") == "header"),
        None if takes_any else parameters,
    )
