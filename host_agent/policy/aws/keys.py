"""Finds a lent profile's placeholder key in a request, and reads what the request was signed for."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import override

from host_agent.api.aws import PLACEHOLDER_PREFIX
from host_agent.policy.decision import Decision, Request
from host_agent.policy.gate_kind import GateKind

_KEY = re.compile(PLACEHOLDER_PREFIX + "[A-Z2-7]{12}")
_SIGV4 = re.compile(
    r"AWS4-HMAC-SHA256 +Credential=(?P<key>\w+)/\d{8}"
    r"/(?P<region>[a-z0-9-]{1,40})/(?P<service>[\w.-]{1,60})/aws4_request"
    r", *SignedHeaders=(?P<headers>[^\s,]+), *Signature=[0-9a-f]{64}",
    re.ASCII,
)
_URL_SIGNATURES = {"x-amz-credential", "x-amz-signature", "x-amz-security-token", "awsaccesskeyid"}


class UnsignableError(Exception):
    """Why the gateway will not sign a request."""


@dataclass(frozen=True)
class Scope:
    region: str
    service: str
    signed_headers: frozenset[str]


def is_under_aws(domain: str) -> bool:
    """True for customers' names under AWS's domains too. `endpoints` tells which are AWS's own."""
    return domain.endswith((".amazonaws.com", ".api.aws"))


def placeholder_in(domain: str, authorization: str, target: str) -> str | None:
    found = _KEY.search(authorization) or (is_under_aws(domain) and _KEY.search(target.partition("?")[2]))
    return found[0] if found else None


def refuse_other_signatures(parameters: Iterable[str]) -> None:
    if any(name.lower() in _URL_SIGNATURES for name in parameters):
        raise UnsignableError(
            "a presigned URL or form cannot be signed again, and one made in the sandbox works nowhere. "
            "Make the call with the SDK or the AWS CLI instead"
        )


def read_scope(authorization: str) -> Scope:
    if authorization.startswith("AWS4-ECDSA"):
        raise UnsignableError("a SigV4a signature cannot be made again. Use an endpoint in one region")
    if not (match := _SIGV4.fullmatch(authorization)):
        raise UnsignableError("only a Signature Version 4 header can be made again, and this is not one")
    if not _KEY.fullmatch(match["key"]):
        raise UnsignableError("it mentions a lent profile's key, but is signed with another")
    return Scope(match["region"], match["service"], frozenset(match["headers"].lower().split(";")))


class AwsKind(GateKind):
    """Checks a request that is signed with a lent profile's placeholder, and signs it with the real key."""

    name = "aws"
    factory = "host_agent.gates.aws.service:AwsService"
    refusal_format = "host_agent.gates.aws.errors:refusal_format"

    @override
    def tag(self, request: Request, header: Callable[[str], str | None]) -> str | None:
        return placeholder_in(request.domain, header("authorization") or "", request.target)

    @override
    def grant(self, request: Request) -> Decision | None:
        """It needs no rule, since the gate goes on to check its endpoint and operation."""
        key = placeholder_of(request)
        if key and is_under_aws(request.domain) and any(key == p.placeholder for p in self.settings.aws):
            return Decision("allow", "it is signed for a lent AWS profile")
        return None


def placeholder_of(request: Request) -> str | None:
    """The placeholder access key that a request is signed with."""
    return request.tag(AwsKind.name)
