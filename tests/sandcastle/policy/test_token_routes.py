import json

import pytest

PULL = "https://api.vercel.com/v3/env/pull/prj_1/preview"


def test_show_and_explain_tell_what_a_token_may_do_and_how_to_widen_it(offline_laptop):
    laptop = offline_laptop
    laptop.sc("secret", "set", "VERCEL_TOKEN", stdin="LabVercelToken1234567890")
    project = laptop.sc("policy", "explain", "https://api.vercel.com/v9/projects/shop").stdout
    assert project.startswith("allow:") and "masked" in project

    asked = laptop.sc("policy", "explain", PULL).stdout
    assert asked.startswith("ask:") and "returns environment variables" in asked
    entry = asked.split("add ")[1].split(" to token_routes")[0]
    laptop.configure(f"token_routes = [{entry}]")
    assert laptop.sc("policy", "explain", PULL).stdout.startswith("allow:")

    shown = json.loads(laptop.sc("policy", "show", "--json").stdout)
    assert "ask =api.vercel.com" in [each["rule"] for each in shown["rules"]]
    sources = {each["route"]: each["source"] for each in shown["token_routes"]}
    assert sources["GET [/vN]/user"] == "deploying"
    assert sources["GET /v3/env/pull/prj_1/preview"] == "token_routes in your config"
    assert "GET /v3/env/pull/prj_1/preview" in laptop.sc("policy", "show").stdout


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("api.vercel.com", "give a domain, methods and a path"),
        ("ask api.vercel.com GET /v2/user", "leave out `ask`"),
        ("api.example.com GET /v1", "only at api.vercel.com and api.cloudflare.com"),
        ("GET api.vercel.com /v2/user", "the domain comes first"),
    ],
)
def test_an_unclear_route_is_an_error(offline_laptop, entry, advice):
    offline_laptop.configure(f'token_routes = ["{entry}"]')
    message = offline_laptop.refused("policy", "show")
    assert "token_routes" in message and advice in message


def test_a_repository_cannot_name_a_route(offline_laptop):
    offline_laptop.write(".sc/config.toml", 'token_routes = ["api.vercel.com DELETE /*"]')
    assert "token_routes" in offline_laptop.refused("policy", "apply")
