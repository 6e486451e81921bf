"""The laptop's records of its sandboxes, hosts and repositories."""
