"""Making, reaching, stopping and removing a sandbox. Each step can be repeated after a kill."""
