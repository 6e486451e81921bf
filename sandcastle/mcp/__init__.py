"""`sc mcp`. Its caller is an agent that may have been misled, and that can edit the project's files.

`server` speaks the protocol, and gives each call to a `worker` process, which runs one of `tools`. A tool
that needs confirmation asks before it changes anything, and is run again from the start once it has it.
The bounds on the caller are in `sandcastle.api.delegation` and `sandcastle.api.tool_policy`.
"""
