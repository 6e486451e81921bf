"""Lends the user's AWS profiles to sandboxes, as short-lived credentials that only the gateway holds."""
