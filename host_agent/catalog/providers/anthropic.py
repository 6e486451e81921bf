"""Anthropic's Messages API."""

from host_agent.catalog.providers.base import Provider, Server, UsageFormat
from host_agent.catalog.providers.hosted_tools import find_fetches

API = Server(
    "Anthropic",
    "api.anthropic.com",
    # An organisation's own settings for Claude Code should hold in a sandbox too.
    extra_routes=("GET /api/claude_code/settings", "GET /api/claude_code/policy_limits", "HEAD /api/hello"),
)
MESSAGES = UsageFormat("anthropic", final_usage_events=("message_delta",), closing_events=("message_stop",))

PROVIDER = Provider(
    name="anthropic",
    title="Anthropic",
    servers=(API,),
    routes=("POST /v1/messages", "POST /v1/messages/count_tokens", "GET /v1/models"),
    key_headers=("x-api-key", "authorization"),
    key_prefixes=("sk-ant-",),
    find_fetches=find_fetches,
    usage={"/messages": MESSAGES},
)
