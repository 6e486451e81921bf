class HostError(Exception):
    """A failure that the user can act on. Its text reaches them as it stands."""
