"""The routes of Vercel's and Cloudflare's APIs that deploying needs, as `vercel` and `wrangler` call them.

A line is `METHOD,... PATH`, where `{name}` stands for one segment of the path.
"""

import re
from dataclasses import dataclass
from functools import cached_property

# No escape, dot segment or semicolon, so that every server reads the path alike.
_SEGMENT = r"[\w@~+=,:-][\w.@~+=,:-]*"


@dataclass(frozen=True)
class Route:
    methods: frozenset[str]
    path: str
    returns_logs: bool = False
    """Its reply may stream, and is passed on as it comes."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(_SEGMENT.join(map(re.escape, re.split(r"\{\w+\}", self.path))), re.ASCII)


@dataclass(frozen=True)
class Provider:
    domains: re.Pattern[str]
    prefix: re.Pattern[str]
    """What comes before each route's path."""
    usual_prefix: str
    routes: tuple[Route, ...]
    write_parameters: frozenset[str]
    """The query parameters that a write may have."""
    also_masked: re.Pattern[str]
    """Other paths whose replies repeat a whole project or deployment, with its secrets."""

    def route_path(self, path: str) -> str:
        """Without the prefix. Empty for a path outside the API."""
        found = self.prefix.match(path)
        return path[found.end() :] if found else ""

    def routes_at(self, path: str) -> list[Route]:
        route_path = self.route_path(path)
        return [route for route in self.routes if route.pattern.fullmatch(route_path)]


def _routes(table: str, under: str = "", *, returns_logs: bool = False) -> tuple[Route, ...]:
    lines = map(str.split, table.strip().splitlines())
    return tuple(Route(frozenset(methods.split(",")), under + path, returns_logs) for methods, path in lines)


_VERCEL = """
    GET /user
    GET /teams
    GET /teams/{team}
    GET,POST /projects
    GET /projects/{project}
    GET /projects/{project}/custom-environments
    GET /projects/{project}/custom-environments/{environment}
    GET /projects/{project}/domains
    POST /files
    GET,POST /deployments
    GET /deployments/{deployment}
    POST /deployments/{deployment}/continue
    GET /deployments/{deployment}/aliases
    GET /deployments/{deployment}/builds
    POST /deployments/{deployment}/builds/function-descriptors
    GET /deployments/{deployment}/checks
    GET /deployments/{deployment}/check-runs
    GET /aliases
    GET /aliases/{alias}
"""
_VERCEL_LOGS = """
    GET /deployments/{deployment}/events
    GET /deployments/{deployment}/check-runs/{run}/logs
    GET /projects/{project}/deployments/{deployment}/runtime-logs
    GET /logs/request-logs
    POST /observability/events
"""

VERCEL = Provider(
    domains=re.compile(r"(?:www\.|api(?:-\w+)?\.)?vercel\.com"),
    # The same API answers under vercel.com/api, in every version, and under the product's old name.
    prefix=re.compile(r"(?:/api)?(?:/v[0-9]+)?(?:/now)?(?=/)"),
    usual_prefix="[/vN]",
    routes=_routes(_VERCEL) + _routes(_VERCEL_LOGS, returns_logs=True),
    write_parameters=frozenset(
        ("teamId", "slug", "forceNew", "withCache", "prebuilt", "skipAutoDetectionConfirmation")
    ),
    also_masked=re.compile(r"/projects/[^/]+/(?:link|microfrontends)|/deployments/[^/]+/cancel"),
)

_CLOUDFLARE = """
    GET /user
    GET /user/tokens/verify
    GET /memberships
    GET /accounts
    GET /accounts/{account}
    GET /zones
    GET,POST /zones/{zone}/workers/routes
    POST /pages/assets/check-missing
    POST /pages/assets/upload
    POST /pages/assets/upsert-hashes
"""
_CLOUDFLARE_ACCOUNT = """
    GET /tokens/verify
    GET /workers/subdomain
    GET /workers/domains/records
    GET /workers/domains/records/{record}
    GET /workers/workers/{worker}
    GET /workers/services/{worker}
    GET /workers/services/{worker}/environments/{environment}
    GET /workers/services/{worker}/environments/{environment}/bindings
    GET /workers/services/{worker}/environments/{environment}/routes
    GET /workers/services/{worker}/environments/{environment}/subdomain
    GET /workers/durable_objects/namespaces
    GET /workers/tails/by-consumer/{worker}
    GET /workers/scripts
    PUT /workers/scripts/{worker}
    GET /workers/scripts/{worker}/settings
    GET /workers/scripts/{worker}/secrets
    GET /workers/scripts/{worker}/references
    PATCH /workers/scripts/{worker}/script-settings
    GET,POST /workers/scripts/{worker}/versions
    GET /workers/scripts/{worker}/versions/{version}
    GET,POST /workers/scripts/{worker}/deployments
    GET,POST /workers/scripts/{worker}/subdomain
    GET,PUT /workers/scripts/{worker}/schedules
    PUT /workers/scripts/{worker}/routes
    POST /workers/scripts/{worker}/domains/changeset
    PUT /workers/scripts/{worker}/domains/records
    POST /workers/scripts/{worker}/assets-upload-session
    POST /workers/assets/upload
    POST /workers/assets/upload/{hash}
    POST /workers/scripts/{worker}/tails
    DELETE /workers/scripts/{worker}/tails/{tail}
    GET /storage/kv/namespaces
    GET /d1/database
    GET /d1/database/{database}
    GET /r2/buckets
    GET /r2/buckets/{bucket}
    GET /queues
    POST /queues/{queue}/consumers
    PUT /queues/{queue}/consumers/{consumer}
    GET,PUT /workflows/{workflow}
    PUT /triggers/{worker}
    GET,POST /pages/projects
    GET /pages/projects/{project}
    GET /pages/projects/{project}/upload-token
    GET,POST /pages/projects/{project}/deployments
    GET /pages/projects/{project}/deployments/{deployment}
    GET /pages/projects/{project}/deployments/{deployment}/history/logs
    POST /pages/projects/{project}/deployments/{deployment}/tails
    DELETE /pages/projects/{project}/deployments/{deployment}/tails/{tail}
"""

CLOUDFLARE = Provider(
    domains=re.compile(r"(?:api|dash)\.(?:fed\.)?cloudflare\.com"),
    prefix=re.compile(r"/(?:client|api)/v4(?=/)"),
    usual_prefix="/client/v4",
    routes=_routes(_CLOUDFLARE) + _routes(_CLOUDFLARE_ACCOUNT, "/accounts/{account}"),
    write_parameters=frozenset(
        ("base64", "bindings_inherit", "excludeScript", "include_subdomain_availability", "replace_state")
    ),
    also_masked=re.compile(
        r"/accounts/[^/]+/(?:pages/projects/[^/]+/deployments/[^/]+/(?:retry|rollback)"
        r"|workers/workers/[^/]+/(?:versions|previews)(?:/.*)?)"
    ),
)


def provider_at(domain: str) -> Provider | None:
    return next((each for each in (VERCEL, CLOUDFLARE) if each.domains.fullmatch(domain)), None)
