"""Port forwarding: finds the servers that listen in the sandbox, and connects the laptop to them."""
