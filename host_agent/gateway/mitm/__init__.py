"""Every use of mitmproxy's internals. They are not a stable interface, so its version is pinned.

The gateway builds mitmproxy's TLS, HTTP and WebSocket layers itself and loads no addon, because
mitmproxy logs an addon's exception and lets the request go on. Here an exception closes the connection.
"""
