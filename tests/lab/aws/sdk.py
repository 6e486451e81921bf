"""The requests that botocore really makes, caught before they are sent."""

import functools
from urllib.parse import urlsplit

import botocore.session
from botocore.config import Config

from host_agent.api.aws import LentProfile
from host_agent.aws.models import services_signed_as
from host_agent.policy.aws import access, keys
from host_agent.policy.aws.references import references_in
from host_agent.policy.aws.requests import AwsRequest, operations_of

PROFILE = LentProfile(name="staging")
OWNED = access.Owned("111111111111", frozenset({"shop"}))


class _CaughtError(Exception):
    pass


def _catch(request, **_):
    raise _CaughtError(request)


@functools.cache
def _session():
    return botocore.session.Session({"config_file": (None, None, "/dev/null", None)})


@functools.cache
def _client(service):
    made = _session().create_client(
        service,
        "eu-west-1",
        aws_access_key_id=PROFILE.placeholder,
        aws_secret_access_key="placeholder",
        config=Config(parameter_validation=False, retries={"total_max_attempts": 1}),
    )
    made.meta.events.register("before-send", _catch)
    return made


def sent_by(call, /, **parameters):
    """`call` is as in `s3.get_object`. Returns the domain, method, target, headers and body."""
    service, method = call.split(".")
    try:
        getattr(_client(service), method)(**parameters)
    except _CaughtError as caught:
        [request] = caught.args
    url = urlsplit(request.url)
    headers = {k.lower(): v.decode() if isinstance(v, bytes) else v for k, v in request.headers.items()}
    body = request.body.encode() if isinstance(request.body, str) else request.body
    target = url.path + (url.query and f"?{url.query}")
    return url.hostname, request.method, target, headers, body if isinstance(body, bytes) else b""


def judged_request(profile, request):
    """The gate's verdict, for a profile whose account is `OWNED`."""
    known = services_signed_as(keys.read_scope(request.headers["authorization"]).service)
    readings = operations_of(request, [each for each in known if each.endpoints.fullmatch(request.domain)])
    return access.judge_request(profile, readings, references_in(request, readings), OWNED)


def judged(profile, call, /, **parameters):
    return judged_request(profile, AwsRequest(*sent_by(call, **parameters)))
