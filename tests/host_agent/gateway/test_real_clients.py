"""Ordinary tools, told nothing of proxies or certificates, but only where their registry is."""

import concurrent.futures
import subprocess

import grpc
import pytest
from aiohttp import web

from tests.lab import supplies
from tests.lab.fence import TOKEN, Fence
from tests.lab.laptop import Laptop
from tests.lab.machine import booted, disk_with
from tests.lab.origins import GRPC_ADDRESS
from tests.lab.registries import MAVEN_PARENT, open_registries

PACKAGES = ["cargo", "chromium", "default-jdk-headless", "golang-go", "maven", "postgresql"]
PACKAGES += ["python3-grpcio", "python3-requests", "python3-websockets"]


@pytest.fixture(scope="module")
def toolbox(docker_engine, sealed_world, tmp_path_factory):
    laptop = Laptop(tmp_path_factory.mktemp("toolbox"), sealed_world)
    laptop.env["DOCKER_HOST"] = docker_engine
    laptop.write(".sc/config.toml", f"packages = {PACKAGES}")
    laptop.start("box")
    fence = Fence(laptop)
    for number, tarball in enumerate(sorted(supplies.javascript_tools().iterdir())):
        fence.run(f"mkdir ~/{number}; tar -xz --strip-components=1 -C ~/{number}", tarball.read_bytes())
    fence.run("""
        mkdir -p ~/.local/bin; cd ~/.local/bin
        for tool in bin/bun deno bin/pnpm.cjs bin/yarn.js dist/corepack.js; do
            name=${tool##*/}; ln -s ~/[0-9]/$tool ${name%.*}; chmod +x ${name%.*}
        done
    """)
    yield fence
    laptop.clean_up()


@pytest.fixture
def tools(toolbox, world):
    open_registries(world)
    toolbox.allow("a.test", "registry.test GET,HEAD", "apt.lab.test GET", token_for="a.test")
    toolbox.run("rm -rf /tmp/work; mkdir /tmp/work")
    return toolbox


FETCH = "fetch('https://a.test/').then(reply => reply.text()).then(console.log)"
SHORT_LIVED = "-XX:TieredStopAtLevel=1"
JAVA = """class Get { public static void main(String[] a) throws Exception {
    var url = java.net.URI.create("https://a.test/");
    url.toURL().openStream().close();
    var request = java.net.http.HttpRequest.newBuilder(url).build();
    var text = java.net.http.HttpResponse.BodyHandlers.ofString();
    System.out.println(java.net.http.HttpClient.newHttpClient().send(request, text).body()); } }"""


@pytest.mark.parametrize(
    "command",
    [
        "curl -sS https://a.test/",
        "env -i curl -sS https://a.test/",
        f'node -e "{FETCH}"',
        f'bun -e "{FETCH}"',
        f'DENO_NO_UPDATE_CHECK=1 deno eval "{FETCH}"',
        "python3 -c \"import requests; print(requests.get('https://a.test/').text)\"",
        "python3 -c \"import urllib.request as u; print(u.urlopen('https://a.test/').read().decode())\"",
        "openssl s_client -connect a.test:443 -x509_strict -verify_return_error </dev/null && curl https://a.test/",
        f"echo '{JAVA}' > Get.java; java {SHORT_LIVED} Get.java",
        "chromium --headless --no-sandbox --disable-gpu --dump-dom https://a.test/",
    ],
    ids=["curl", "bare-curl", "node", "bun", "deno", "requests", "urllib", "openssl", "java", "chromium"],
)
def test_a_client_fetches_a_page(tools, command):
    assert '"site": "a.test"' in tools.run(f"cd /tmp/work; {command}")


@pytest.mark.parametrize("add", ["npm install --no-audit", "pnpm add", "yarn add", "bun add"])
def test_a_javascript_package_manager_installs_plain_and_scoped_packages(tools, add):
    assert (
        tools.run(f"""
        cd /tmp/work; echo {{}} > package.json; echo registry=https://npm.registry.test/ > .npmrc
        {add} pebble @beach/shell >&2
        node -p 'require("pebble") + " " + require("@beach/shell")'
    """)
        == "pebble @beach/shell\n"
    )


def test_corepack_reaches_its_registry(tools, world):
    tools.run("COREPACK_NPM_REGISTRY=https://npm.registry.test corepack install -g pnpm@1.0.0", check=False)
    assert world.seen("npm.registry.test")[0].target.startswith("/pnpm")


@pytest.mark.parametrize("install", ["pip install", "uv pip install"])
def test_a_python_installer_installs(tools, install):
    index = "--index-url https://python.registry.test/simple"
    assert (
        tools.run(f"cd /tmp/work; {install} {index} --target . pebble >&2; python3 -m pebble") == "pebble\n"
    )


def test_cargo_fetches(tools):
    assert "Downloaded pebble v1.0.0" in tools.run("""
        cd /tmp/work; cargo init --quiet --name work
        echo 'pebble = { version = "1", registry = "lab" }' >> Cargo.toml
        CARGO_REGISTRIES_LAB_INDEX=sparse+https://cargo.registry.test/ cargo fetch 2>&1
    """)


def test_go_lists_versions(tools):
    listing = "GOPROXY=https://go.registry.test GOFLAGS=-retracted go list -m -versions beach.test/pebble"
    assert tools.run(f"cd /tmp/work; {listing}") == "beach.test/pebble v1.0.0\n"


def test_maven_resolves_a_parent(tools):
    repository = "<repository><id>central</id><url>https://maven.registry.test</url></repository>"
    body = f"<parent>{MAVEN_PARENT}</parent><artifactId>work</artifactId>"
    body += f"<repositories>{repository}</repositories>"
    pom = f"<project><modelVersion>4.0.0</modelVersion>{body}</project>"
    validate = f"MAVEN_OPTS={SHORT_LIVED} mvn --batch-mode validate"
    assert "BUILD SUCCESS" in tools.run(f"cd /tmp/work; echo '{pom}' > pom.xml; {validate}")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_apt_updates(tools, scheme):
    update = f"echo 'deb [trusted=yes] {scheme}://apt.lab.test/ ./' > /etc/apt/sources.list; apt-get update"
    shown = tools.laptop.sc("exec", "--root", "--", "sh", "-ec", f"{update}; apt-cache policy figlet").stdout
    assert f"{scheme}://apt.lab.test ./ Packages" in shown


def test_apt_pipelines_without_a_proxy(tools):
    script = """
        for name in $(env | grep -ioE '^[a-z]+_proxy'); do unset $name; done
        echo 'deb [trusted=yes] http://apt.lab.test/ ./' > /etc/apt/sources.list; apt-get update -qq
        cd $(mktemp -d)
        apt-get download -o Acquire::Retries=0 -o Acquire::http::Proxy=DIRECT jq libjq1 libonig5 figlet
        ls *.deb | wc -l
    """
    assert tools.laptop.sc("exec", "--root", "--", "sh", "-ec", script).stdout.split()[-1] == "4"
    assert "Traceback" not in tools.diagnostics()


def test_git_clones(tools, world, tmp_path):
    subprocess.run(["git", "clone", "--quiet", "--bare", tools.laptop.repo, tmp_path], check=True)
    subprocess.run(["git", "update-server-info"], cwd=tmp_path, check=True)

    async def files(request):
        return web.FileResponse(tmp_path / request.path.removeprefix("/shop/"))

    world.sites["a.test"] = files
    assert tools.run("cd /tmp/work; git clone --quiet https://a.test/shop; cat shop/README.md") == "A shop.\n"


def test_a_websocket_library_talks_both_ways(tools, world):
    async def shout(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_str((await socket.receive_str()).upper())
        await socket.receive()
        return socket

    world.sites["a.test"] = shout
    # Its threaded client now and then loses its request to any nearby server that sends TLS session tickets.
    assert (
        tools.python("""
        import asyncio
        from websockets.asyncio.client import connect
        async def talk():
            async with connect("wss://a.test/") as socket:
                await socket.send("hello")
                print(await socket.recv())
        asyncio.run(talk())
    """)
        == "HELLO\n"
    )


def test_grpc_carries_the_secret_and_delivers_trailers(tools, world):
    def unary(request, context):
        key = dict(context.invocation_metadata())["x-key"]
        context.set_trailing_metadata([("x-genuine", str(key == TOKEN)), ("x-echo", key)])
        return request.upper()

    def chat(requests, context):
        for _ in range(2):  # it ends the call while the client is still sending
            yield next(requests).upper()

    methods = {
        "Unary": grpc.unary_unary_rpc_method_handler(unary),
        "Chat": grpc.stream_stream_rpc_method_handler(chat),
    }
    server = grpc.server(
        concurrent.futures.ThreadPoolExecutor(), [grpc.method_handlers_generic_handler("lab", methods)]
    )
    identity = world.authority.issue_cert("a.test")
    keys = [(identity.private_key_pem.bytes(), identity.cert_chain_pems[0].bytes())]
    server.add_secure_port(f"{GRPC_ADDRESS}:443", grpc.ssl_server_credentials(keys))
    world.addresses["a.test"] = [GRPC_ADDRESS]
    server.start()
    try:
        output = tools.python("""
            import os, queue, grpc
            channel = grpc.secure_channel("a.test:443", grpc.ssl_channel_credentials())
            key = [("x-key", os.environ["TOKEN"])]
            reply, call = channel.unary_unary("/lab/Unary").with_call(b"one", metadata=key)
            trailers = dict(call.trailing_metadata())
            print(reply, trailers["x-genuine"], trailers["x-echo"] == os.environ["TOKEN"])
            outgoing = queue.Queue()
            outgoing.put(b"two")
            for reply in channel.stream_stream("/lab/Chat")(iter(outgoing.get, None), timeout=30):
                print(reply)
                outgoing.put(b"three")
            try:
                channel.unary_unary("/lab/Missing")(b"")
            except grpc.RpcError as error:
                print(error.code().name)
        """)
    finally:
        server.stop(0).wait()
    assert output.split() == ["b'ONE'", "True", "True", "b'TWO'", "b'THREE'", "UNIMPLEMENTED"]


def test_psql_reaches_a_database_over_a_tcp_rule(tools, world, tmp_path):
    with booted(tmp_path, world, disk_with(world, "postgresql")) as database:
        database.run("""
            echo 'host all all all trust' >> /etc/postgresql/*/main/pg_hba.conf
            pg_conftool set listen_addresses '*'; service postgresql restart >/dev/null 2>&1
        """)
        world.addresses["db.a.test"] = [database.address]
        query = "psql -h db.a.test -U postgres -tAc 'select 6 * 7'"
        assert "Connection refused" in tools.run(query, check=False)
        tools.allow("tcp db.a.test:5432")
        assert tools.run(query) == "42\n"
