"""nginx behind three names, with a small file, a large one, and an npm registry's tarballs."""

import base64
import contextlib
import hashlib
import io
import json
import random
import socket
import subprocess
import tarfile

from benchmarks import supplies
from tests.lab.seal import SPARE_ADDRESSES
from tests.lab.waiting import wait_until

ADDRESS = SPARE_ADDRESSES[0]
PLAIN, WITH_SECRET, TUNNELLED = DOMAINS = ("files.test", "private.test", "pinned.test")
SMALL_BYTES, BULK_BYTES = 10 * 2**10, 400 * 2**20
PACKAGES = 300

_CONFIG = """
daemon off; user root; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; keepalive_requests 100000;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{
        listen {address}:443 ssl; root site;
        ssl_protocols TLSv1.3; ssl_certificate site.pem; ssl_certificate_key site.pem;
    }}
}}
"""


def _package(name, chance):
    """Twenty files of 4 KB, which compress about as source code does."""
    files = {f"{number}.js": f"// {chance.randbytes(400).hex()}\n" * 5 for number in range(20)}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for path, text in (files | {"package.json": json.dumps({"name": name, "version": "1.0.0"})}).items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return archive.getvalue()


def _publish_packages(site, chance):
    manifest = {"dependencies": {f"pebble-{number}": "1.0.0" for number in range(PACKAGES)}}
    locked = {"": manifest}
    for name in manifest["dependencies"]:
        (site / f"{name}.tgz").write_bytes(package := _package(name, chance))
        locked[f"node_modules/{name}"] = {
            "version": "1.0.0",
            "resolved": f"https://{PLAIN}/{name}.tgz",
            "integrity": f"sha512-{base64.b64encode(hashlib.sha512(package).digest()).decode()}",
        }
    (site / "package.json").write_text(json.dumps(manifest))
    (site / "package-lock.json").write_text(json.dumps({"lockfileVersion": 3, "packages": locked}))


def listening(address, port):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


@contextlib.contextmanager
def serving(world, folder):
    site, chance = folder / "site", random.Random(0)
    site.mkdir()
    (site / "small").write_bytes(chance.randbytes(SMALL_BYTES))
    (site / "bulk").write_bytes(chance.randbytes(2**20) * (BULK_BYTES // 2**20))
    _publish_packages(site, chance)
    world.authority.issue_cert(*DOMAINS).private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    (folder / "nginx.conf").write_text(_CONFIG.format(address=ADDRESS))
    with subprocess.Popen([supplies.nginx(), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            wait_until(lambda: listening(ADDRESS, 443), "nginx")
            yield
        finally:
            nginx.terminate()
