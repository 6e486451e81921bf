"""The sandbox's only way out.

`listeners` takes connections from sockets inside the sandbox, and `dns` answers its DNS.
`dispatch` finds where each connection is going, then has it relayed unread (`relay`) or inspected
by mitmproxy (`mitm`). Each inspected request is an `Exchange`, which `inspection` checks against the
policy and the gates (`chain`), and logs, before any of it leaves. Any failure closes the connection.
"""
