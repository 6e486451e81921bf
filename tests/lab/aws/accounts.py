"""Two AWS accounts in moto, which checks each signature and permission. Clients use AWS's real names."""

import asyncio
import contextlib
import json
import re
import threading
from unittest import mock

import boto3
from aiohttp import web

REGION = "eu-west-1"
SHOP, DEPOT = "111111111111", "222222222222"
BUCKET = "shop-files"
_SERVICES = f"""
    sts s3 {BUCKET}.s3 depot-files.s3 fresh.s3 ec2 sqs secretsmanager lambda ecs eks rds sns monitoring logs
    dynamodb {SHOP}.ddb {DEPOT}.ddb cloudformation elasticloadbalancing api.ecr tagging autoscaling kms ssm
""".split()
DOMAINS = [
    *(f"{name}.{REGION}.amazonaws.com" for name in _SERVICES),
    *(f"{name}.amazonaws.com" for name in ("sts", "iam", "route53", "cloudfront", "ce.us-east-1")),
    f"{REGION}.queue.amazonaws.com",
]
_BACKENDS = """
    iam sts s3 ec2 sqs secretsmanager lambda ecs eks rds sns cloudwatch logs dynamodb cloudformation elbv2 ecr
    autoscaling kms ssm route53 cloudfront
""".split()  # noqa: SIM905
_ANYTHING = json.dumps(
    {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
)
_TRUST = {
    "Effect": "Allow",
    "Principal": {"AWS": f"arn:aws:iam::{SHOP}:user/user"},
    "Action": "sts:AssumeRole",
}


@contextlib.contextmanager
def _checking_signatures(body):
    """For a request with no body, moto would hash the parameters that it parsed, and refuse any signature."""
    from moto.iam.access_control import IAMRequestBase

    original = IAMRequestBase._create_aws_request

    def as_sent(self):
        request = original(self)
        request.data = body
        return request

    with (
        mock.patch("moto.settings.INITIAL_NO_AUTH_ACTION_COUNT", 0),
        mock.patch.object(IAMRequestBase, "_create_aws_request", as_sent),
    ):
        yield


class Accounts:
    def __init__(self):
        from moto.iam.models import iam_backends
        from moto.server import DomainDispatcherApplication, create_backend_app
        from werkzeug.test import Client

        self._moto = Client(DomainDispatcherApplication(create_backend_app), use_cookies=False)
        self._turn = threading.Lock()
        self.keys = {}
        """Each account's long-lived key: its id and secret."""
        for account in (SHOP, DEPOT):
            iam = iam_backends[account]["aws"]
            iam.create_user(REGION, "user")
            iam.put_user_policy("user", "anything", _ANYTHING)
            key = iam.create_access_key("user")
            self.keys[account] = key.access_key_id, key.secret_access_key
            iam.create_role(
                "agent",
                json.dumps({"Version": "2012-10-17", "Statement": [_TRUST]}),
                "/",
                None,
                "",
                [],
                "3600",
            )
            iam.put_role_policy("agent", "anything", _ANYTHING)

    def serve(self, world):
        world.sites |= dict.fromkeys(DOMAINS, self._handle)

    def backend(self, service, account):
        from moto.backends import get_backend

        return get_backend(service)[account]["aws" if service in ("s3", "sts") else REGION]

    def client(self, service, account, world):
        """With the account's own key, as its owner would work outside any sandbox."""
        key, secret = self.keys[account]
        return boto3.Session(key, secret, region_name=REGION).client(service, verify=str(world.ca_file))

    def new_session(self, account):
        """Short-lived credentials, as a credential process prints them."""
        role = self.backend("sts", account).assume_role(
            REGION, "session", f"arn:aws:iam::{account}:role/agent", None, 3600, None
        )
        keys = role.access_key_id, role.secret_access_key, role.session_token
        return dict(zip(("AccessKeyId", "SecretAccessKey", "SessionToken"), keys, strict=True))

    def real_values(self):
        """Every key id, secret and token that there has been."""
        roles = [role for account in self.keys for role in self.backend("sts", account).assumed_roles]
        sessions = [(role.access_key_id, role.secret_access_key, role.session_token) for role in roles]
        return [value for values in (*self.keys.values(), *sessions) for value in values]

    def close(self):
        from moto.backends import get_backend

        for service in _BACKENDS:
            for account in self.keys:
                for backend in get_backend(service).pop(account, {}).values():
                    backend.reset()  # S3 also keeps the buckets' names apart from any account

    async def _handle(self, request):
        reply = await asyncio.to_thread(self._answer, request, await request.read())
        headers = [(k, v) for k, v in reply.headers if request.method == "HEAD" or k != "Content-Length"]
        return web.Response(status=reply.status_code, headers=headers, body=reply.data)

    def _answer(self, request, body):
        headers = [(k, v) for k, v in request.headers.items() if k.lower() != "transfer-encoding"]
        with self._turn, _checking_signatures(body):
            reply = self._moto.open(
                request.raw_path,
                base_url=f"https://{request.url.host}",
                method=request.method,
                headers=headers,
                data=body,
            )
            if b"Action=GetSessionToken" in body and reply.status_code == 200:
                # moto gives out fixed credentials here, which it would then refuse.
                key = re.search(r"Credential=(\w+)", request.headers["authorization"])[1]
                [account] = [account for account, keys in self.keys.items() if keys[0] == key]
                for tag, value in self.new_session(account).items():
                    reply.data = re.sub(f"(?<=<{tag}>)[^<]*", value, reply.data.decode())
        return reply
