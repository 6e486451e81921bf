"""What every command asks first."""

from host_agent.api.base import BackgroundCall, Reply


class GetStatus(BackgroundCall):
    pass


class Status(Reply):
    offline: bool
    configured: bool
    """False until the laptop has sent settings and secrets, and again if the secrets were lost."""
    warning: str | None = None
    """That the lease is about to end."""
    needs_lender: bool = False
    """It has AWS profiles, and nobody is renewing their credentials."""
    placeholders: dict[str, str] = {}
    """By the secret's name."""
