"""The trusted side of a sandbox: one process for each, on its host, outside the sandbox.

It starts the guest, runs the gateway, keeps the audit log and answers the control API.
Everything that comes from the sandbox is treated as hostile. Nothing here is a public interface.
"""
