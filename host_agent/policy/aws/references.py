"""Finds the accounts and buckets that a request names, in its host name, path, headers and parameters."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

from host_agent.policy.aws import endpoints, masking, parameters
from host_agent.policy.aws.parameters import Parameter
from host_agent.policy.aws.requests import AwsRequest
from host_agent.policy.aws.services import Operation

type _Found = tuple[Literal["account", "bucket", "doubt", "mask"], str]

# Alone, or in an ARN, a URL or a policy. Not as part of a longer name or number.
_ACCOUNT = re.compile(r"(?<![\w-])(?<!\d\.)(?:\d{12}|\d{4}-\d{4}-\d{4})(?![\w-])", re.ASCII)
_BUCKET = re.compile(r"(?::s3:::|\bs3[an]?://)([\w.-]+)", re.ASCII | re.IGNORECASE)
_AWS_URL = re.compile(
    r"(?<![\w.-])(?P<host>[\w.-]{1,255}\.amazonaws\.com)\.?(?::\d*)?(?P<path>/[^\s\"'?]*)?",
    re.ASCII | re.IGNORECASE,
)
# Wider than `endpoints.S3`: a parameter may name a website endpoint, for one.
_S3_HOST = re.compile(r"(?:(?P<bucket>.+)\.)?s3(?:[.-][\w.-]+)?\.amazonaws\.com")
_S3_PRINCIPALS = ("logging.s3.amazonaws.com", "batchoperations.s3.amazonaws.com")
_BUCKET_PARAMETER = re.compile(r"(?<!vector)(?<!table)bucket(?:name)?s?$")
# By model: the end of the path of a parameter that takes a bucket's bare name under some other label.
_OTHER_BUCKET_PARAMETERS = {
    "codebuild": re.compile(r"(?:artifacts|cache|s3logs)(?:override)?\.location$"),
    "codepipeline": re.compile(r"artifactstores?\.(?:[\w-]+\.)?location$"),
    "logs": re.compile(r"^destination$"),
}
_QUEUE = re.compile(r"(?:(?:https?://[\w.:-]+)?/?\d{12}/)?[\w.-]+", re.ASCII)
_LAMBDA_QUERY = re.compile(r"\bLAMBDA\s*\(", re.IGNORECASE)

# What is in these is stored, matched or simulated. AWS does not act on a resource that they mention.
_DATA_ANYWHERE = (
    "tag tags tagset tagspecification tagfilters filter filters description starttime endtime "
    "nexttoken nextpagetoken paginationtoken marker"
)
_DATA = {
    "bedrock-runtime": "text json input",
    "cloudwatch": "dimensions",
    "dynamodb": "item key keys exclusivestartkey expressionattributevalues parameters attributeupdates "
    "expected keyconditions queryfilter scanfilter",
    "ec2": "owner executableby restorableby",
    "events": "detail",
    "firehose": "data",
    "iam": "resourcearns policyinputlist",
    "kinesis": "data partitionkey",
    "lambda": "zipfile",
    "logs": "logevents filterpattern querystring logstreamname logstreamnames logstreamnameprefix",
    "s3": "key prefix etag",
    "sns": "message subject messageattributes messagegroupid messagededuplicationid phonenumber",
    "sqs": "messagebody messageattributes messagegroupid messagededuplicationid receipthandle",
    "stepfunctions": "input output",
}
_DATA_HEADERS = ("x-amz-meta-", "x-amz-tagging", "x-amz-copy-source", "x-amz-decoded-", "x-amz-user-agent")


@dataclass(frozen=True)
class References:
    accounts: frozenset[str] = frozenset()
    buckets: frozenset[str] = frozenset()
    doubts: tuple[str, ...] = ()
    """Reasons why the request may reach an account that the gateway cannot identify."""
    has_mask: bool = False
    """A parameter holds what `masking` put in a reply."""


def references_in(request: AwsRequest, readings: Sequence[Operation]) -> References:
    found = {each for operation in readings for each in _in_request(request, operation)}
    return References(
        frozenset(name for kind, name in found if kind == "account"),
        frozenset(name for kind, name in found if kind == "bucket"),
        tuple(sorted(name for kind, name in found if kind == "doubt")),
        any(kind == "mask" for kind, _ in found),
    )


def addressed_by(request: AwsRequest) -> str:
    """The bucket or access point of a request to S3, as it is spelt there. Empty if it has none."""
    place = endpoints.S3.fullmatch(request.domain)
    first_segment = request.path.removeprefix("/").partition("/")[0]
    return place["bucket"] if place and place["bucket"] else unquote(first_segment)


def copied_by(request: AwsRequest) -> str:
    """The bucket or access point that an S3 copy reads from."""
    return unquote(request.headers.get("x-amz-copy-source", "")).lstrip("/").partition("/")[0]


def _in_request(request: AwsRequest, operation: Operation) -> Iterator[_Found]:
    if (operation.model, operation.effect) == ("organizations", "read"):
        return  # these look a member up in the organization's own directory
    if operation.model == "s3":
        yield from _in_s3_address(request, operation)
    else:
        yield from (("account", digits) for digits in re.findall(r"\d{12}", request.domain))
        yield from _in_text(request.path)
    content = set(_DATA.get(operation.model, "").split())
    data = content.union(_DATA_ANYWHERE.split())
    try:
        for path, value in _parameters(request, operation):
            if data.isdisjoint(path):
                yield from _in_parameter(operation.model, path, value)
            # A report that quotes a mask may be stored. A variable may be named like any kind of data.
            is_setting = content.isdisjoint(path) or masking.is_masked_field(operation.model, path)
            if is_setting and masking.holds_mask(value):
                yield "mask", ""
    except parameters.UnreadableError:
        yield "doubt", "has a body that the gateway cannot read, which may name another account"


def _in_s3_address(request: AwsRequest, operation: Operation) -> Iterator[_Found]:
    if access_point := endpoints.S3_ACCESS_POINT.fullmatch(request.domain):
        yield "account", access_point["account"]
    elif (operation.name, operation.effect) != ("CreateBucket", "change"):  # which makes it the account's own
        yield from _in_bucket(addressed_by(request))
    yield from _in_bucket(copied_by(request))
    if "," in request.headers.get("x-amz-copy-source", ""):  # SDKs escape a comma, so there may be two
        yield "doubt", "may have more than one source to copy"


def _parameters(request: AwsRequest, operation: Operation) -> Iterator[Parameter]:
    for name, value in request.headers.items():
        if name.startswith(("x-amz-", "x-amzn-")) and not name.startswith(_DATA_HEADERS):
            yield (name,), value
    if operation.model != "s3":  # whose query says only which objects are meant
        yield from parameters.in_form(request.target.partition("?")[2])
    if not operation.uploads_data:
        is_form = not operation.route and "x-www-form-urlencoded" in request.content_type
        yield from parameters.in_body(
            request.body, request.headers.get("content-encoding", ""), is_form=is_form
        )


def _in_parameter(model: str, path: tuple[str, ...], value: str) -> Iterator[_Found]:
    name = path[-1] if path else ""
    if name.startswith("x-amz-grant-") or path[-2:] in (("grantee", "id"), ("grantee", "emailaddress")):
        yield "doubt", "grants access to someone whose account the gateway cannot tell"
    if name == "queueurl" and not _QUEUE.fullmatch(value):
        yield "doubt", "has a queue URL whose account the gateway cannot tell"
    if (model, name) == ("cloudwatch", "expression") and _LAMBDA_QUERY.search(value):
        yield "doubt", "has a metric query that runs a Lambda function, which may reach anyone"
    other = _OTHER_BUCKET_PARAMETERS.get(model)
    if _BUCKET_PARAMETER.search(name) or (other and other.search(".".join(path))):
        yield from _in_bucket(value.removeprefix("s3://").lstrip("/").partition("/")[0])
    for text in {value, *parameters.in_document(value)}:
        yield from _in_text(text)


def _in_bucket(name: str) -> Iterator[_Found]:
    """Wherever AWS takes a bucket's name, it may also take an ARN."""
    if name.startswith("arn:") and (found := list(_in_text(name))):
        yield from found
    elif name:
        yield "bucket", name


def _in_text(value: str) -> Iterator[_Found]:
    for text in {value, unquote(value)}:
        yield from (("account", digits.replace("-", "")) for digits in _ACCOUNT.findall(text))
        yield from (("bucket", name) for name in _BUCKET.findall(text))
        if ".amazonaws.com" in text.lower():
            for url in _AWS_URL.finditer(text):
                yield from _in_url(url["host"].lower(), url["path"] or "")


def _in_url(host: str, path: str) -> Iterator[_Found]:
    if access_point := endpoints.S3_ACCESS_POINT.fullmatch(host):
        yield "account", access_point["account"]
    elif (place := _S3_HOST.fullmatch(host)) and (path or host not in _S3_PRINCIPALS):
        yield from _in_bucket(place["bucket"] or unquote(path).lstrip("/").partition("/")[0])
        if not place["bucket"] and ".." in path.split("/"):
            yield "doubt", "has an S3 URL whose bucket the gateway cannot tell"
