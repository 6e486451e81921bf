"""The way in: finds the servers that listen in the sandbox, and joins the laptop to them when it asks."""
