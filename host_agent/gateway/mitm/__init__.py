"""Every subclass of and patch to mitmproxy. Its internals are not a stable interface, so it is pinned.

The gateway builds mitmproxy's TLS, HTTP and WebSocket layers itself and loads no addon, because
mitmproxy logs an addon's exception and lets the request go on. Here an exception closes the connection.

tests/host_agent/gateway/mitm/test_upstream.py fails when anything that is replaced here changes upstream.
"""
