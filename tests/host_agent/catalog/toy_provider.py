"""A model provider with its own domain, route, key header, body check and usage format."""

from host_agent.catalog.providers.base import Provider, Server, UsageFormat


def _find_fetches(request):
    return ["a page to browse"] if "browse" in request else []


PROVIDER = Provider(
    name="toyco",
    title="ToyCo",
    servers=(Server("ToyCo", "api.toyco.test", "/v9"),),
    routes=("POST /think",),
    key_headers=("x-toy-key",),
    key_prefixes=("toy-",),
    find_fetches=_find_fetches,
    usage={"/think": UsageFormat("google", field="usageMetadata")},
)
