"""Servers in a sandbox, and the laptop's ways to them."""

import contextlib
import http.client
import json
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from tests.lab.waiting import wait_until


def urls(laptop, sandbox):
    return {row["port"]: row["url"] for row in json.loads(laptop.sc("ports", sandbox, "--json").stdout)}


def run_server(laptop, sandbox, command, port):
    """Returns its URL, once it listens."""
    laptop.inside(f"setsid --fork {command} </dev/null >>~/server.log 2>&1", sandbox=sandbox)
    return wait_until(lambda: urls(laptop, sandbox).get(port), f"port {port} to be listed")


def run_dev_server(laptop, sandbox, port, address="127.0.0.1"):
    source = Path(__file__).with_name("dev_server.py").read_text()
    laptop.inside("cat > ~/dev_server.py", sandbox=sandbox, stdin=source)
    return run_server(laptop, sandbox, f"python3 ~/dev_server.py {address} {port}", port)


def seen(laptop, sandbox):
    """The requests that have reached its dev servers."""
    return laptop.inside("touch ~/seen; cat ~/seen", sandbox=sandbox)


def send(url, path="/", *, via="127.0.0.1", headers=(), body=None):
    """Returns the response, unread. Python itself cannot resolve the names."""
    address = urlsplit(url)
    connection = http.client.HTTPConnection(via, address.port, timeout=60)
    connection.request("POST" if body else "GET", path, body, {"Host": address.netloc, **dict(headers)})
    return connection.getresponse()


def listeners(port):
    """The owners' process ids, by address."""
    table = subprocess.check_output(["ss", "-Hltnp", f"sport = :{port}"], text=True)
    return {line.split()[3]: re.findall(r"pid=(\d+)", line) for line in table.splitlines()}


@contextlib.contextmanager
def forwarding(laptop, sandbox, *ports):
    with laptop.spawn("forward", "-s", sandbox, *ports) as forward:
        try:
            assert forward.stdout.readline(), forward.stderr.read()
            yield forward
        finally:
            forward.terminate()
