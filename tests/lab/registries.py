"""One small package in each kind of registry, at `KIND.registry.test`."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile

from aiohttp import web


def _tarball(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return archive.getvalue()


def _npm(name):
    manifest = {"name": name, "version": "1.0.0"}
    package = _tarball(
        {"package/package.json": json.dumps(manifest), "package/index.js": f"module.exports = '{name}'"}
    )
    path = f"/{name}/-/{name.rpartition('/')[2]}-1.0.0.tgz"
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()
    dist = {
        "tarball": f"https://npm.registry.test{path}",
        "integrity": integrity,
        "shasum": hashlib.sha1(package).hexdigest(),
    }
    version = manifest | {"dist": dist}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    return {path: package, f"/{name}": listing, f"/{name}/1.0.0": version}


def _python():
    wheel, name = io.BytesIO(), "pebble-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("pebble.py", "print('pebble')")
        archive.writestr(
            "pebble-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pebble\nVersion: 1.0\n"
        )
        archive.writestr(
            "pebble-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr("pebble-1.0.dist-info/RECORD", "")
    return {"/simple/pebble/": f'<a href="/{name}">{name}</a>', f"/{name}": wheel.getvalue()}


def _cargo():
    manifest = '[package]\nname = "pebble"\nversion = "1.0.0"\n'
    crate = _tarball({"pebble-1.0.0/Cargo.toml": manifest, "pebble-1.0.0/src/lib.rs": ""})
    entry = {
        "name": "pebble",
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": hashlib.sha256(crate).hexdigest(),
    }
    return {
        "/config.json": {"dl": "https://cargo.registry.test/dl"},
        "/pe/bb/pebble": entry,
        "/dl/pebble/1.0.0/download": crate,
    }


MAVEN_PARENT = "<groupId>test</groupId><artifactId>pebble</artifactId><version>1</version>"


def open_registries(world):
    pom = f"<project><modelVersion>4.0.0</modelVersion>{MAVEN_PARENT}<packaging>pom</packaging></project>"
    contents = {
        "npm": _npm("pebble") | _npm("@beach/shell"),
        "python": _python(),
        "cargo": _cargo(),
        "go": {
            "/beach.test/pebble/@v/list": "v1.0.0\n",
            "/beach.test/pebble/@v/v1.0.0.info": {"Version": "v1.0.0"},
        },
        "maven": {"/test/pebble/1/pebble-1.pom": pom},
    }

    async def serve(request):
        content = contents[request.url.host.partition(".")[0]].get(request.path)
        if isinstance(content, dict):
            return web.json_response(content)
        if isinstance(content, str):
            return web.Response(text=content, content_type="text/html")
        return web.Response(body=content, status=200 if content else 404)

    world.sites |= {f"{kind}.registry.test": serve for kind in contents}
