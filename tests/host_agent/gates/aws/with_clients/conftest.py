import contextlib
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.lab.aws.accounts import BUCKET, DEPOT, REGION, SHOP, Accounts
from tests.lab.laptop import Laptop

LENT = """
[aws.lend.shop]
allow = ["s3:PutObject"]
[aws.lend.depot]
[aws.lend.login]
"""


class Lender(Laptop):
    """`shop` has a long-lived key, `depot` assumes a role elsewhere, and `login` has a credential process."""

    def __init__(self, folder, world, accounts):
        super().__init__(folder, world)
        self.accounts = accounts
        self.env["AWS_CA_BUNDLE"] = self.env["SSL_CERT_FILE"]
        self.login = folder / "login.json"
        key = "aws_access_key_id = {}\naws_secret_access_key = {}".format(*accounts.keys[SHOP])
        profiles = {
            "default": key,
            "profile shop": key,
            "profile depot": f"role_arn = arn:aws:iam::{DEPOT}:role/agent\nsource_profile = shop",
            "profile login": f"credential_process = cat {self.login}",
        }
        (self.home / ".aws").mkdir()
        (self.home / ".aws/config").write_text(
            "".join(f"[{name}]\nregion = {REGION}\n{lines}\n" for name, lines in profiles.items())
        )
        self.configure(tables=LENT)

    def log_in(self, seconds=3600):
        expiry = datetime.now(UTC) + timedelta(seconds=seconds)
        session = self.accounts.new_session(SHOP) | {"Version": 1, "Expiration": expiry.isoformat()}
        self.login.write_text(json.dumps(session))
        return session


@pytest.fixture(scope="module")
def accounts(sealed_world):
    with contextlib.closing(Accounts()) as accounts:
        accounts.backend("s3", SHOP).create_bucket(BUCKET, REGION)
        accounts.backend("s3", DEPOT).create_bucket("depot-files", REGION)
        for account, queues in ((SHOP, 2), (DEPOT, 3)):
            for number in range(queues):
                accounts.backend("sqs", account).create_queue(f"queue-{number}")
        yield accounts


@pytest.fixture(scope="module")
def shared_lender(accounts, sealed_world, tmp_path_factory):
    accounts.serve(sealed_world)
    lender = Lender(tmp_path_factory.mktemp("lender"), sealed_world, accounts)
    lender.log_in()
    yield lender
    lender.clean_up()


@pytest.fixture
def lender(shared_lender, world):
    shared_lender.accounts.serve(world)
    return shared_lender
