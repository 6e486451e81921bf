import gzip

from aiohttp import web

from host_agent.policy.deploy.replies import MASK

WORKER = "https://api.cloudflare.com/client/v4/accounts/1/workers/scripts/shop"
SETTINGS = b'{"result": {"bindings": [{"type": "plain_text", "name": "HOOK", "text": "held-value"}]}}'


def test_no_form_of_a_reply_gets_past_the_mask(fence, world):
    async def provider(request):
        match request.query.get("form"):
            case "gzip":
                return web.Response(body=gzip.compress(SETTINGS), headers={"content-encoding": "gzip"})
            case "cut":
                return web.Response(body=SETTINGS[:-1])
            case "outage":
                return web.Response(status=502, text="<h1>Bad gateway</h1>")
        return web.Response(body=SETTINGS)

    world.sites["api.cloudflare.com"] = provider
    fence.allow("api.cloudflare.com", token_for="api.cloudflare.com")
    for options in ("", "-G -d form=gzip --compressed", "--http1.1 -H 'Range: bytes=60-'"):
        reply = fence.run(f"curl -fsS {options} {WORKER}/settings")
        assert "HOOK" in reply and MASK in reply and "held-value" not in reply
    assert not any("range" in seen.headers for seen in world.requests)
    assert fence.run(f"curl -s {WORKER}/settings?form=cut || echo failed").endswith("failed\n")
    assert "held-value" not in fence.run(f"curl -s {WORKER}/settings?form=cut", check=False)
    assert "Bad gateway" in fence.run(f"curl -s {WORKER}/settings?form=outage")


def test_a_masked_value_is_not_written_back(fence, world):
    fence.allow("api.cloudflare.com", token_for="api.cloudflare.com")
    upload = f"curl -s -X PUT {WORKER} --form-string 'metadata=%s'"
    assert "would replace a variable's real value" in fence.run(upload % MASK)
    assert world.requests == []
    fence.run(upload % "a new value")
    assert len(world.requests) == 1
