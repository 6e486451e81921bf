#!/usr/bin/env python3
"""Stands in for the VS Code CLI's `tunnel` commands: its files, variables, output and requests.

It follows `cli/src` of microsoft/vscode and `rs/src` of microsoft/dev-tunnels. It serves no editor.
"""

import base64
import fcntl
import http.client
import json
import os
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

DATA = Path(os.environ["VSCODE_CLI_DATA_DIR"])
CLIENT_ID = "01ab8ac9400c4e429b23"
CONTROL_PORT = 31545


def call(method, url, authorization=None, body=None):
    headers = {"Content-Type": "application/json"} | (
        {"Authorization": authorization} if authorization else {}
    )
    request = urllib.request.Request(url, body and json.dumps(body).encode(), headers, method=method)
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def log_in(token=None):
    if not token:
        device = call("POST", "https://github.com/login/device/code")
        place, code = device["verification_uri"], device["user_code"]
        print(f"To grant access to the server, please log into {place} and use code {code}", flush=True)
    while not token:
        time.sleep(0.1)
        token = call("POST", "https://github.com/login/oauth/access_token").get("access_token")
    stored = json.dumps({"p": "Github", "a": token, "r": None, "e": None})
    sealed = stored if "VSCODE_CLI_DISABLE_KEYCHAIN_ENCRYPT" in os.environ else stored[::-1]
    (DATA / "token.json").write_text(json.dumps(sealed))
    return token


def manage(method, cluster, path, body=None, host_token=None):
    token = json.loads(json.loads((DATA / "token.json").read_text()))["a"]
    try:
        call("GET", "https://api.github.com/user", f"token {token}")
    except urllib.error.HTTPError:
        token = log_in()
    authorization = f"tunnel {host_token}" if host_token else f"github client_id={CLIENT_ID} {token}"
    query = f"{'&' if '?' in path else '?'}api-version=2023-09-27-preview"
    return call(
        method, f"https://{cluster}.rel.tunnels.api.visualstudio.com{path}{query}", authorization, body
    )


def labels(name):
    return [name, "protocolv4", "vscode-server-launcher", "_flag4"]


def get_or_create(name, query=""):
    file = DATA / "code_tunnel.json"
    if file.exists():
        known = json.loads(file.read_text())
        try:
            return manage("GET", known["cluster"], f"/tunnels/{known['id']}{query}")
        except urllib.error.HTTPError as error:
            if error.code not in (403, 404):
                raise
    made = manage(
        "PUT", "global", f"/tunnels/calm-pond-{os.urandom(3).hex()}{query}", {"labels": labels(name)}
    )
    file.write_text(json.dumps({"name": name, "id": made["tunnelId"], "cluster": made["clusterId"]}))
    return made


def host(name):
    tunnel = get_or_create(name, "?includePorts=true&tokenScopes=host")
    cluster, path, token = (
        tunnel["clusterId"],
        f"/tunnels/{tunnel['tunnelId']}",
        tunnel["accessTokens"]["host"],
    )
    change = {"clusterId": cluster, "tunnelId": tunnel["tunnelId"], "name": None, "labels": labels(name)}
    manage("PUT", cluster, path, change | {"ports": [], "accessControl": None})
    endpoint = manage(
        "PUT", cluster, f"{path}/endpoints/1-relay?connectionMode=TunnelRelay", {"id": "1"}, token
    )
    manage("PUT", cluster, f"{path}/ports/{CONTROL_PORT}", {"portNumber": CONTROL_PORT, "protocol": "auto"})

    uri, proxy = urlsplit(endpoint["hostRelayUri"]), urlsplit(os.environ["HTTPS_PROXY"])
    relay = http.client.HTTPSConnection(proxy.hostname, proxy.port)
    relay.set_tunnel(uri.hostname)
    headers = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    headers |= {"Sec-WebSocket-Key": base64.b64encode(os.urandom(16)), "Authorization": f"tunnel {token}"}
    relay.request("GET", uri.path, headers=headers | {"Sec-WebSocket-Protocol": "tunnel-relay-host"})
    reply = relay.getresponse()
    if reply.status != 101:
        sys.exit(f"error: Error connecting to tunnel endpoint: {reply.read().decode()}")
    with (DATA / "tunnel.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        while reply.fp.read1():
            pass


def status():
    with (DATA / "tunnel.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return {"tunnel": "Connected"}
    return None


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["tunnel", "user", "login", "--provider", "github"]:
            log_in(os.environ.get("VSCODE_CLI_ACCESS_TOKEN"))
        case ["tunnel", "rename", name] if len(name) <= 20:
            get_or_create(name)
        case ["tunnel", "--accept-server-license-terms", "--name", name]:
            host(name)
        case ["tunnel", "status"]:
            print(json.dumps({"tunnel": status(), "service_installed": False}))
        case _:
            sys.exit("error: unexpected argument")
