"""MCP servers, governed at the gateway.

`gate` has each message judged and logged by `authorizer`. A remote server's messages then go on as any
request does, and its replies are read by `reply_stream`. A stdio server's go to `stdio`, which keeps
its process in a sandbox of its own (`server_sandbox`) under the same host agent.
"""
