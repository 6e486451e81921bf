import json

import pytest

from host_agent.api.settings import RuleLine, Settings
from host_agent.policy.decision import Request
from host_agent.policy.deploy.replies import MASK, masked
from host_agent.policy.deploy.token_limits import token_limits
from host_agent.policy.gates import GATES
from host_agent.policy.network import Policy

VERCEL = "api.vercel.com"
ACCOUNT = "api.cloudflare.com/client/v4/accounts/1"
BINDINGS = {"VERCEL_TOKEN": [VERCEL, "vercel.com"], "CF": ["api.cloudflare.com", "dash.cloudflare.com"]}


def policy(rules=("vercel.com", "cloudflare.com"), token_routes=(), bindings=BINDINGS):
    lines = [RuleLine(text=rule, source="test") for rule in rules]
    return Policy(Settings(rules=lines, token_routes=list(token_routes)), bindings, GATES)


def request(text):
    """Methods after the first are overrides."""
    methods, url = text.split()
    method, *implied = methods.split(",")
    domain, _, path = url.partition("/")
    return Request(domain, 443, method, f"/{path}", frozenset(implied))


@pytest.mark.parametrize(
    "sent",
    [
        f"GET {VERCEL}/v2/user",
        f"HEAD {VERCEL}/v2/user",
        f"POST {VERCEL}/v13/deployments?teamId=team_1&forceNew=1&prebuilt=1",
        f"POST {VERCEL}/v14/deployments",
        f"GET {VERCEL}/v3/now/deployments/shop-1.vercel.app/events?follow=1",
        f"GET {VERCEL}/teams/team_1",
        "GET vercel.com/api/v9/projects/shop",
        f"PUT {ACCOUNT}/workers/scripts/shop?excludeScript=true",
        f"DELETE {ACCOUNT}/workers/scripts/shop/tails/1",
        f"GET {ACCOUNT}/pages/projects/shop/upload-token",
    ],
)
def test_deploying_is_allowed_where_the_rules_allow_it(sent):
    assert policy().decide(request(sent)).verdict == "allow"
    assert policy(rules=()).decide(request(sent)).verdict == "deny"
    assert policy(("ask vercel.com", "ask cloudflare.com")).decide(request(sent)).verdict == "ask"


@pytest.mark.parametrize(
    "sent",
    [
        f"GET {VERCEL}/v3/env/pull/prj_1/production",
        f"GET {VERCEL}/v10/projects/shop/env?decrypt=true",
        f"GET {VERCEL}/v1/projects/shop/env/1",
        f"GET {VERCEL}/v1/global-config/1/tokens",
        f"GET {VERCEL}/v8/deployments/dpl_1/files/1",
        f"GET {VERCEL}/v1/a-route-of-next-year",
        f"DELETE {VERCEL}/v9/projects/shop",
        f"PATCH {VERCEL}/v4/domains/shop.test",
        f"POST {VERCEL}/v1/registrar/domains/shop.test/buy",
        f"POST {VERCEL}/v1/billing/buy",
        f"POST {VERCEL}/v2/integrations/installations/1/uninstall",
        f"POST {VERCEL}/v1/global-config/1/token",
        f"POST {VERCEL}/v2/projects/shop/deploy-hooks",
        f"POST {VERCEL}/v3/user/tokens",
        "GET vercel.com/api/v3/env/pull/prj_1",
        f"POST {ACCOUNT}/d1/database/1/query",
        f"POST {ACCOUNT}/d1/database/1/time_travel/restore",
        f"POST {ACCOUNT}/queues/1/purge",
        f"PATCH {ACCOUNT}/workers/scripts/shop/secrets-bulk",
        f"PUT {ACCOUNT}/workers/scripts/shop/secrets",
        f"PUT {ACCOUNT}/r2/buckets/b/lifecycle",
        f"POST {ACCOUNT}/containers/registries/r/credentials",
        f"DELETE {ACCOUNT}/workers/scripts/shop",
        f"GET {ACCOUNT}/cfd_tunnel/1/token",
        f"GET {ACCOUNT}/storage/kv/namespaces/1/values/key",
        f"GET {ACCOUNT}/r2/buckets/b/objects/key",
        f"GET {ACCOUNT}/workers/scripts/shop",
        "DELETE dash.cloudflare.com/api/v4/zones/1",
        # An allowed route, spelled so that the server may act on another.
        f"GET {VERCEL}/v9/projects/shop%2Fenv",
        f"GET {VERCEL}/v9/projects/shop%252Fenv",
        f"GET {VERCEL}/v9/projects/shop\\env",
        f"GET {VERCEL}/v9/projects/..",
        f"GET {VERCEL}/v9/projects/shop;/env",
        f"GET {VERCEL}/v2/user/../../v3/env/pull/prj_1",
        f"GET {VERCEL}//v9/projects/shop",
        f"GET {VERCEL}/v9/projects/shop?%64ecrypt=true",
        f"GET {VERCEL}/v9/projects/shop?a=1;_METHOD=DELETE",
        f"GET,DELETE {VERCEL}/v9/projects/shop",
        f"GET,POST {VERCEL}/v9/projects",
        f"POST {ACCOUNT}/workers/scripts/shop/deployments?force=true",
        f"DELETE {ACCOUNT}/workers/scripts/shop/tails/..",
        f"DELETE {ACCOUNT}/workers/scripts/shop%3F/tails/1",
    ],
)
def test_everything_else_asks_and_no_rule_lifts_that(sent):
    asked = request(sent)
    assert policy((f"={asked.domain} {asked.method_list} /*",)).decide(asked).verdict == "ask"
    assert policy(bindings={}).decide(asked).verdict == "allow"
    # With no rule it must not join the question about the domain, whose one answer releases all.
    unlisted = policy(rules=()).decide(asked)
    assert (unlisted.verdict, unlisted.missing_rule) == ("deny", None)


def test_the_user_can_name_a_route_and_only_that_passes():
    routes = [f"{VERCEL} GET /v3/env/pull/prj_1/preview"]
    preview = request(f"GET {VERCEL}/v3/env/pull/prj_1/preview?source=vercel-cli:link")
    assert policy().decide(preview).verdict == "deny"
    assert policy(token_routes=routes).decide(preview).verdict == "allow"
    assert policy(rules=(), token_routes=routes).decide(preview).verdict == "deny"
    for other in ("GET {}/production", "DELETE {}/preview", "GET {}/preview/../production"):
        sent = request(other.format(f"{VERCEL}/v3/env/pull/prj_1"))
        assert policy(token_routes=routes).decide(sent).verdict == "ask"


@pytest.mark.parametrize(
    ("sent", "is_masked"),
    [
        (f"GET {VERCEL}/v9/projects/shop", True),
        (f"PATCH {VERCEL}/v9/projects/named", True),
        (f"PATCH {VERCEL}/v9/Projects/%73hop/", True),
        (f"POST {VERCEL}/v9/projects/shop/link", True),
        (f"POST {ACCOUNT}/pages/projects/shop/deployments/1/retry", True),
        (f"GET {VERCEL}/v9/projects/named", False),
        (f"GET {VERCEL}/v3/env/pull/prj_1", False),
        (f"GET {VERCEL}/v3/deployments/dpl_1/events", False),
        (f"GET {ACCOUNT}/workers/scripts/shop", False),
        (f"GET {ACCOUNT}/r2/buckets/b/objects/data.json", False),
    ],
)
def test_which_replies_are_masked(sent, is_masked):
    limits = token_limits(policy(token_routes=[f"{VERCEL} GET,PATCH /v9/projects/named"]))
    assert limits[request(sent).domain].masks_reply(request(sent)) is is_masked


def test_masking_hides_values_and_keeps_what_the_clients_need():
    variable = {"key": "DB", "target": ["production"], "createdAt": 1}
    project = {
        "id": "prj_1",
        "env": [variable | {"value": "SECRET", "internalContentHint": {"encryptedValue": "SECRET"}}],
        "protectionBypass": {"SECRET": {"scope": "automation-bypass"}},
        "link": {"repo": "shop", "deployHooks": [{"name": "cms", "id": "SECRET", "url": "https://x/SECRET"}]},
        "latestDeployments": [{"env": ["DB"], "build": {"env": {"DB": "SECRET"}}}],
    }
    worker = {
        "jwt": "upload",
        "bindings": [
            {"type": "plain_text", "name": "A", "text": "SECRET"},
            {"type": "json", "json": ["SECRET"]},
        ],
        "env_vars": {"B": {"type": "plain_text", "value": "SECRET"}, "GONE": None},
        "web_analytics_token": "SECRET",
    }
    shown = masked({"projects": [project], "result": worker, "inviteCode": "SECRET", "nextPageToken": "2"})
    assert "SECRET" not in json.dumps(shown)
    assert shown["projects"][0]["env"] == [variable | {"value": MASK, "internalContentHint": MASK}]
    assert shown["projects"][0]["latestDeployments"][0]["env"] == ["DB"]
    assert shown["result"]["env_vars"] == {"B": {"type": "plain_text", "value": MASK}, "GONE": None}
    assert (shown["result"]["jwt"], shown["nextPageToken"]) == ("upload", "2")
