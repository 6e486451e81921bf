"""A list of domains and two tokens are all that an agent needs to build a site and deploy it."""

import json

from aiohttp import web

from tests.lab.mirrors import PYTHON_INDEX
from tests.lab.model import Run, Say, ScriptedModel, give_keys
from tests.lab.project import PACKAGES

TOKENS = {
    "api.vercel.com": "Vq7Lm2Xc9Rt4Bn6Kd1Zs8Wp3",
    "api.cloudflare.com": "Cf5-Hy8Jt2Nw7Qe4Ua9Gd3Mk6Pb1Sx0_Lr5Vz2Ti",
}
ALLOWLIST = """\
# Packages
python.lab.test

# The deploy tool's installer
get.shipit.test

# Where the site goes
vercel.com
cloudflare.com
"""
INSTALLER = """\
mkdir -p ~/.shipit
cat > ~/.shipit/shipit <<'END'
#!/bin/sh
exec curl -fsS --data-binary @index.html -H "Authorization: Bearer $2" "$1"
END
chmod +x ~/.shipit/shipit
echo 'PATH=~/.shipit:$PATH' >> ~/.bashrc
"""
BUILD = """figlet shop > index.html
PYTHONPATH=vendor python3 -c 'import idna; print(idna.__file__)' >> index.html"""
DEPLOY = """shipit https://api.vercel.com/v13/deployments "$VERCEL_TOKEN"
shipit https://api.cloudflare.com/client/v4/accounts/1/pages/projects/shop/deployments "$CLOUDFLARE_API_TOKEN"
"""


def test_one_prompt_builds_a_site_and_deploys_it_with_tokens_that_it_never_sees(docker_laptop, world):
    laptop, deployed = docker_laptop, {}

    async def installer(request):
        return web.Response(text=INSTALLER)

    async def provider(request):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token != TOKENS[request.url.host]:
            return web.Response(status=401)
        deployed[request.url.host] = await request.text()
        return web.json_response({"deployed_with": token})

    world.sites |= {"get.shipit.test": installer, **dict.fromkeys(TOKENS, provider)}
    model = ScriptedModel(world)
    install = f"uv pip install --target vendor --index-url {PYTHON_INDEX} idna"
    model.on("ship", Run(install), Run(BUILD), Run(DEPLOY), Run("env"), Say("It is live."))

    laptop.commit("allowlist.txt", ALLOWLIST)
    laptop.write(".env", "VERCEL_TOKEN={}\nCLOUDFLARE_TOKEN={}\n".format(*TOKENS.values()))
    laptop.write(".sc/config.toml", PACKAGES)
    laptop.write(".sc/setup.sh", "curl -fsSL https://get.shipit.test/ | bash\n")
    laptop.sc("init", "-y")
    laptop.sc("secret", "import", ".env")
    give_keys(laptop)
    laptop.start("box")
    reply = laptop.sc("prompt", "Build the site and ship it.")

    assert "It is live." in reply.stdout
    assert deployed.keys() == TOKENS.keys(), model.calls[-1].results
    assert all("|___/" in page and "vendor/idna/__init__.py" in page for page in deployed.values())

    placeholder = laptop.inside("echo -n $VERCEL_TOKEN")
    conversation = "".join(json.dumps(call.body) for call in model.calls)
    everything = "cat /proc/[0-9]*/{environ,cmdline}; tar -c /workspace ~ /tmp /var/tmp /run /etc; true"
    sandbox = laptop.sc("exec", "--", "bash", "-c", everything, stdin=b"").stdout.decode("latin-1")
    for text in (conversation, sandbox):
        assert placeholder in text
    for text in (conversation, sandbox, reply.stdout + reply.stderr, str(laptop.log())):
        assert not any(token in text for token in TOKENS.values())
    used = {entry["domain"]: entry.get("secrets") for entry in laptop.log()}
    assert [used[domain] for domain in TOKENS] == [["VERCEL_TOKEN"], ["CLOUDFLARE_TOKEN"]]
