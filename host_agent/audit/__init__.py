"""The audit log, which is kept outside the sandbox."""
