"""The user's secrets on the laptop, and the domains that each is bound to."""
