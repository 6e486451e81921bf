"""Calls an MCP server by hand from inside a sandbox, as a script there might."""

import json
import shlex

MODERN = "2026-07-28"
STDIO = "http://mcp.sandcastle.internal"


def message(method, **params):
    """In the protocol's newer form, which needs no session."""
    meta = {"protocolVersion": MODERN, "clientCapabilities": {"sampling": {}, "elicitation": {}}}
    params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}


def curl(url, sent, *options):
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    params = sent.get("params", {})
    if "_meta" in params:
        headers |= {"mcp-protocol-version": MODERN, "mcp-method": sent["method"]}
        headers["mcp-name"] = params.get("name") or params.get("uri") or ""
    flags = [f"-H{name}: {value}" for name, value in headers.items()]
    return shlex.join(["curl", "-sS", *options, *flags, "--data-binary", json.dumps(sent), url])


def answer_in(output):
    return json.loads([line for line in output.splitlines() if "{" in line][-1].removeprefix("data: "))


def call(fence, url, tool, **arguments):
    """All the text of the tool's result. A stdio server speaks the protocol's older form."""
    sent = message("tools/call", name=tool, arguments=arguments)
    if url.startswith(STDIO):
        del sent["params"]["_meta"]
    return text_of(answer_in(fence.run(curl(url, sent))))


def text_of(answer):
    return " ".join(block["text"] for block in answer["result"]["content"])
