"""Checks an AWS request against `policy/aws/`, then signs it again with the real credentials."""

import asyncio
import dataclasses
import functools
import hashlib
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from urllib.parse import unquote, unquote_plus

from mitmproxy import http

from host_agent.api.aws import Credentials, LentProfile, Loan
from host_agent.audit.log import AuditLog
from host_agent.aws.models import services_signed_as
from host_agent.gates.aws import signing
from host_agent.gates.aws.buckets import BucketLists
from host_agent.gates.aws.credentials import CredentialStore, NoCredentialsError
from host_agent.gates.aws.errors import refusal_format
from host_agent.gateway import limits
from host_agent.gateway.exchange import ChunkFilter, Exchange, RefusalError
from host_agent.gateway.upstream import Upstream
from host_agent.policy.aws import access, keys, masking
from host_agent.policy.aws.access import Owned
from host_agent.policy.aws.keys import Scope, UnsignableError
from host_agent.policy.aws.references import addressed_by, copied_by, references_in
from host_agent.policy.aws.requests import AwsRequest, operations_of
from host_agent.policy.aws.services import Operation, Service
from host_agent.policy.decision import Decision

_REUSABLE_HASH = re.compile(r"[0-9a-f]{64}|UNSIGNED-PAYLOAD|STREAMING-UNSIGNED-PAYLOAD-TRAILER")
_SHOWN_BODY = 160


class AwsGate:
    def __init__(self, loans: CredentialStore, audit: AuditLog) -> None:
        self._store = loans
        self._buckets = BucketLists(audit)

    async def __call__(self, exchange: Exchange) -> Decision:
        loans = self._store
        exchange.kind = "aws"
        profile = _profile(exchange, loans)
        exchange.details |= {"profile": profile.name, "account": loans.account(profile.name)}
        try:
            scope, services = await _destination(exchange)
            payload_hash, body = await _payload(exchange, services)
            target = exchange.target
            headers = {name.lower(): value for name, value in exchange.request.headers.items()}
            request = AwsRequest(target.domain, target.method, target.target, headers, body)
            readings = await asyncio.to_thread(operations_of, request, services)  # a large form takes seconds
        except UnsignableError as error:
            return Decision("deny", str(error))
        operation = readings[0]
        exchange.details["operation"] = operation.name
        if (decision := access.judge(profile, readings)).verdict == "deny":
            return decision
        if not body and not all(each.uploads_data for each in readings):
            request = dataclasses.replace(request, body=await exchange.whole_body())
        named = await asyncio.to_thread(references_in, request, readings)
        if refusal := access.refusal_of(profile, operation, named):
            return refusal
        credentials = await self._credentials(exchange, profile, scope)
        owned = Owned(credentials.account)
        if unlisted := named.buckets.difference(profile.buckets):
            region = loans.by_profile.get(profile.name, Loan()).region or scope.region
            upstream = Upstream(lambda: exchange.settings.private_networks)
            owned = await self._buckets.owned(profile.name, credentials, unlisted, region, upstream)

        def judge(profile: LentProfile) -> Decision:
            return access.judge_request(profile, readings, named, owned)

        decision = judge(profile)

        def sign() -> dict[bytes, bytes]:
            latest = _still_granted(exchange, loans, judge, decision, credentials)
            current = _profile(exchange, loans)
            for model in {each.model for each in readings if access.is_masked(current, each)}:
                exchange.reply_readers.append(functools.partial(_masker, model))
            if operation.model == "s3":
                _expect_owner(exchange, request, owned)
                if operation.name == "CreateBucket" and operation.effect == "change":
                    _drop_logged_text(exchange.request)
            real = latest.key_id, latest.secret_key, latest.token
            signature = signing.sign(exchange.request, scope, payload_hash, real, datetime.now(UTC))
            return signing.echoes(latest, signature)

        exchange.sign = sign
        exchange.withheld |= dict.fromkeys(exchange.vault.secrets, "the request is signed for AWS")
        # Decoding an object to scrub it would break its checksum, and S3 echoes only in errors.
        exchange.is_stored_data = lambda reply: services[0].model == "s3" and reply.status_code < 300
        exchange.summary = _summary(operation, profile, credentials, request)
        return decision

    async def _credentials(self, exchange: Exchange, profile: LentProfile, scope: Scope) -> Credentials:
        try:
            credentials = await self._store.wait_for(profile.name)
        except NoCredentialsError as error:
            exchange.refusal_reply = refusal_format(exchange, "ExpiredToken")
            raise RefusalError(str(error)) from None
        exchange.details["account"] = credentials.account
        if credentials.from_access_key and scope.service == "iam":
            raise RefusalError(
                f"the AWS profile {profile.name} is lent through a session token, with which AWS refuses "
                "every call to IAM. The user can lend a profile that assumes a role instead"
            )
        return credentials


def _profile(exchange: Exchange, loans: CredentialStore) -> LentProfile:
    for profile in loans.profiles():
        if profile.placeholder == keys.placeholder_of(exchange.target):
            return profile
    raise RefusalError("it is signed for an AWS profile that is no longer lent to this sandbox")


async def _destination(exchange: Exchange) -> tuple[Scope, list[Service]]:
    request, target = exchange.request, exchange.target
    keys.refuse_other_signatures(request.query)
    scope = keys.read_scope(request.headers.get("authorization", ""))
    exchange.details["service"] = scope.service
    known = await asyncio.to_thread(services_signed_as, scope.service)
    services = [each for each in known if each.endpoints.fullmatch(target.domain)]
    if not services:
        raise UnsignableError(
            f"{target.domain} is not one of AWS's own endpoints for {scope.service} that sandcastle knows, "
            "and a lent profile is used nowhere else"
        )
    if (request.scheme, target.port) != ("https", 443):
        raise UnsignableError("a lent AWS profile is used only over https, on port 443")
    if target.implied_methods:
        raise UnsignableError("a WebSocket, or a request that overrides its method, is not signed for AWS")
    if not all(name.isascii() and value.isascii() for name, value in request.headers.fields):
        raise UnsignableError("a header that is not ASCII cannot be signed again. Encode its value")
    return scope, services


async def _payload(exchange: Exchange, services: Sequence[Service]) -> tuple[str, bytes]:
    """The body's hash, and the body if it had to be read. AWS checks a declared hash itself."""
    declared = exchange.request.headers.get("x-amz-content-sha256")
    if declared and not _REUSABLE_HASH.fullmatch(declared):
        raise UnsignableError(
            "a body whose chunks or events are each signed cannot be signed again. "
            "Turn off the SDK's chunked encoding or payload signing"
        )
    if declared and all(each.is_rest for each in services):
        return declared, b""
    body = await exchange.whole_body()
    return hashlib.sha256(body).hexdigest(), body


def _still_granted(
    exchange: Exchange,
    loans: CredentialStore,
    judge: Callable[[LentProfile], Decision],
    judged: Decision,
    lent: Credentials,
) -> Credentials:
    """The lists and the credentials may have changed while the user was being asked."""
    profile = _profile(exchange, loans)
    decision = judge(profile)
    if decision.verdict not in ("allow", judged.verdict):
        raise RefusalError(decision.reason)
    latest = loans.usable(profile.name)
    if not latest or latest.account != lent.account:
        raise RefusalError(f"the credentials of the AWS profile {profile.name} changed meanwhile. Try again")
    return latest


def _expect_owner(exchange: Exchange, request: AwsRequest, owned: Owned) -> None:
    """Has S3 check too, since a bucket may have been deleted, and its name taken, after it was listed."""
    for header, bucket in (
        ("x-amz-expected-bucket-owner", addressed_by(request)),
        ("x-amz-source-expected-bucket-owner", copied_by(request)),
    ):
        if bucket in owned.buckets:
            exchange.request.headers.setdefault(header, owned.account)


def _drop_logged_text(request: http.Request) -> None:
    """If a new bucket's name turns out to be taken, its owner's access log may show these."""
    request.path = request.path.partition("?")[0]
    for name in ("user-agent", "referer"):
        request.headers.pop(name, None)


def _masker(model: str, reply: http.Response) -> ChunkFilter | None:
    if reply.status_code >= 300:
        return None
    reply.headers.pop("x-amz-crc32", None)
    held = bytearray()

    def mask(chunk: bytes) -> bytes:
        held.extend(chunk)
        if len(held) > limits.INSPECTED_BODY_BYTES:
            raise RefusalError("AWS's reply is too large to have its secrets masked. Ask for a smaller page")
        if chunk:
            return b""
        if (masked := masking.masked_reply(model, bytes(held))) is None:
            raise RefusalError("AWS's reply is not JSON or XML, so its secrets cannot be masked")
        return masked

    return mask


def _summary(
    operation: Operation, profile: LentProfile, credentials: Credentials, request: AwsRequest
) -> str:
    what = request.target if operation.route else request.body[: _SHOWN_BODY + 1].decode(errors="replace")
    if "x-amz-target" not in request.headers:  # JSON is shown as it is
        what = (unquote if operation.route else unquote_plus)(what or request.target)
    what = "".join(each if each.isprintable() else " " for each in what)
    cut = len(what) > _SHOWN_BODY or (not operation.route and len(request.body) > _SHOWN_BODY)
    shown = f"{what[:_SHOWN_BODY]}…" if cut else what
    return f"{operation} as {profile.name} ({credentials.account}): {shown}"
