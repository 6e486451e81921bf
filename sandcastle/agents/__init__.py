"""The laptop's side of the agents: conversations, terminal sessions and logins."""
