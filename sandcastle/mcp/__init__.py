"""`sc mcp`. Its caller is an agent that may have been misled, and that can edit the project's files.

`server` speaks the protocol, and gives each call to a `worker` process, which runs one of `tools`. A tool
that needs the user's yes asks before it changes anything, and is run again from the top once it has it.
"""
