"""Names the operation of a request. Many of AWS's services speak several protocols at one endpoint,
so a request that could name an operation in two ways is refused."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote

from host_agent.policy.aws import endpoints
from host_agent.policy.aws.keys import UnsignableError, refuse_other_signatures
from host_agent.policy.aws.services import Operation, Service
from host_agent.policy.strict_json import read_object

_NAME = r"[A-Za-z0-9]{1,100}"
_FORM = "application/x-www-form-urlencoded"
_JSON = re.compile(r"application/x-amz-(?:json|cbor)-1\.[01]")
_CBOR_PATH = re.compile(rf"/service/([\w.]+)/operation/({_NAME})", re.ASCII)
_SELECTORS = ("action", "operation")
_MAX_PARAMETERS = 20_000


@dataclass(frozen=True)
class AwsRequest:
    domain: str
    method: str
    target: str
    headers: Mapping[str, str]
    """By lower-case name, with repeats joined by commas."""
    body: bytes = b""
    """Needed only if one of the services is not REST."""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> list[tuple[str, str]]:
        return parse_qsl(self.target.partition("?")[2], keep_blank_values=True)

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "").lower().replace(" ", "").removesuffix(";charset=utf-8")


def operations_of(request: AwsRequest, services: Sequence[Service]) -> list[Operation]:
    """The operation in each of the endpoint's services that matches. Raises UnsignableError if none does."""
    if "x-amz-target" in request.headers:
        found = _by_target(request, services)
    elif "smithy-protocol" in request.headers or _CBOR_PATH.fullmatch(request.path):
        found = _by_cbor_path(request, services)
    elif request.path == "/" and (old := [each for each in services if each.protocols & {"query", "ec2"}]):
        found = _by_action(request, old)
    else:
        found = [operation for each in services if each.is_rest for operation in _by_route(request, each)]
    if not found:
        raise UnsignableError(
            "the gateway cannot tell which one operation AWS would take this for. "
            "If it is a new one, upgrade sandcastle"
        )
    return [
        dataclasses.replace(each, effect="read") if _leaves_secret_out(each, request) else each
        for each in found
    ]


def _by_target(request: AwsRequest, services: Sequence[Service]) -> list[Operation]:
    prefix, _, name = request.headers["x-amz-target"].rpartition(".")
    plain = (request.method, request.target) == ("POST", "/") and "smithy-protocol" not in request.headers
    if not (plain and _JSON.fullmatch(request.content_type) and re.fullmatch(_NAME, name)):
        return []
    return [
        each.operation(name)
        for each in services
        if "json" in each.protocols and _bare(each.target_prefix) == _bare(prefix) and "," not in prefix
    ]


def _by_cbor_path(request: AwsRequest, services: Sequence[Service]) -> list[Operation]:
    match = _CBOR_PATH.fullmatch(request.target)
    if not (match and request.method == "POST" and request.content_type in ("application/cbor", "")):
        return []
    return [
        each.operation(match[2])
        for each in services
        if "smithy-rpc-v2-cbor" in each.protocols and _bare(each.target_prefix) == _bare(match[1])
    ]


def _bare(prefix: str | None) -> str | None:
    """Removes the namespace that some SDKs put before a target prefix."""
    return prefix and prefix.rpartition(".")[2]


def _by_action(request: AwsRequest, services: Sequence[Service]) -> list[Operation]:
    is_form = request.method == "POST" and request.content_type == _FORM
    if "content-encoding" in request.headers or request.method not in ("GET", "POST"):
        return []
    # Some parsers also split at a semicolon.
    text = f"{request.target.partition('?')[2]}&{request.body.decode('latin-1')}".replace(";", "&")
    if (request.body and not is_form) or text.count("&") > _MAX_PARAMETERS:
        return []
    parameters = parse_qsl(text, keep_blank_values=True)
    refuse_other_signatures(name for name, _ in parameters)
    match [pair for pair in parameters if pair[0].strip().lower() in _SELECTORS]:
        case [("Action", name)] if re.fullmatch(_NAME, name):
            having = [each for each in services if name in each.operations]
            return [each.operation(name) for each in having or services]
    return []


def _by_route(request: AwsRequest, service: Service) -> list[Operation]:
    # An escaped letter is that letter, but an escaped slash does not end a segment.
    segments = [re.sub(r"[/\n]", "%", unquote(each)) for each in request.path.split("/")[1:]]
    if service.model == "s3":
        place = endpoints.S3.fullmatch(request.domain)
        segments = [place["bucket"], *segments] if place and place["bucket"] else segments
        if segments and segments[0].endswith("--ol-s3"):
            raise UnsignableError("an Object Lambda access point hands the request to its owner's code")
    elif {".", ".."} & set(segments) or "" in segments[:-1]:
        return []  # other services resolve these first
    elif request.content_type.startswith(_FORM) and request.method != "PUT":
        return []  # the form could hold an Action
    path, query = "/" + "/".join(segments), request.query
    matching = [
        (operation, route)
        for operation in service.operations.values()
        if (route := operation.route) and route.matches(request.method, path, query, request.headers)
    ]
    found = []
    for operation, route in sorted(matching, key=lambda pair: len(pair[0].name)):
        unknown_parameters = route.unknown_parameters(query)
        if any(other.outranks(route) for _, other in matching):
            continue
        if any(name.lower() in _SELECTORS for name in unknown_parameters):
            return []
        doubtful = unknown_parameters and operation.effect != "secret"
        found.append(dataclasses.replace(operation, effect="unknown") if doubtful else operation)
    # Models may give one route two names, each with some of its parameters.
    sure = [each.spellings for each in found if each.effect != "unknown"]
    return [each for each in found if each.effect != "unknown" or each.spellings not in sure]


def _leaves_secret_out(operation: Operation, request: AwsRequest) -> bool:
    """Some operations return a secret only when a parameter asks for it."""
    if str(operation) == "ec2:DescribeInstanceAttribute":
        parameters = unquote(request.target + request.body.decode("latin-1"))
        return "userdata" not in re.sub("[^a-z]", "", parameters.lower())
    if str(operation).startswith("ssm:GetParameter") and operation.effect == "secret":
        fields = read_object(request.body) if "content-encoding" not in request.headers else None
        asked = [value for key, value in (fields or {}).items() if key.lower() == "withdecryption"]
        return fields is not None and all(value is False for value in asked)
    return False
