"""AWS profiles that the user lends to a sandbox, and the credentials that go with them."""

import base64
import hashlib

from pydantic import AwareDatetime, Field

from host_agent.api.base import BackgroundCall, Reply, Strict

# Real ids are base32, which has no zero, so none can be taken for a placeholder.
PLACEHOLDER_PREFIX = "AKIASC00"
CONFIG_FILE = "aws-config"
CREDENTIALS_FILE = "aws-credentials"
VARIABLES = {
    "AWS_CONFIG_FILE": f"/run/sandcastle/{CONFIG_FILE}",
    "AWS_SHARED_CREDENTIALS_FILE": f"/run/sandcastle/{CREDENTIALS_FILE}",
}


class LentProfile(Strict):
    name: str = Field(pattern=r"^[\w.@+=,:/-]+$")
    allow: list[str] = []
    """Such as `s3:PutObject` or `dynamodb:*`."""
    deny: list[str] = []
    accounts: list[str] = []
    """Other accounts whose resources a request may name."""
    buckets: list[str] = []
    """Buckets that a request may name, whoever owns them."""

    @property
    def placeholder(self) -> str:
        """The access key id inside. It says only which profile a request means."""
        return (
            PLACEHOLDER_PREFIX + base64.b32encode(hashlib.sha256(self.name.encode()).digest()).decode()[:12]
        )


class Credentials(Strict):
    account: str
    key_id: str = Field(repr=False, min_length=1)
    secret_key: str = Field(repr=False, min_length=1)
    token: str = Field(repr=False, min_length=1)
    """Required, so that a long-lived key cannot be sent."""
    expires: AwareDatetime | None = None
    """None where the laptop was given them without it."""
    from_access_key: bool = False
    """Made by GetSessionToken, so AWS refuses them for IAM."""


class Loan(Strict):
    region: str | None = Field(default=None, pattern=r"^[\w-]+$")
    credentials: Credentials | None = None
    failure: str | None = None
    """Why there are none, with the fix. The sandbox is told this."""


class ConfigureAws(BackgroundCall):
    loans: dict[str, Loan]


class WatchAwsNeeds(BackgroundCall):
    """Replies at once, then whenever credentials are due. Each need waits for its `ConfigureAws`."""


class AwsNeed(Reply):
    profiles: list[str] = []
    superseded: bool = False
    """The last reply: a newer call has taken over."""
