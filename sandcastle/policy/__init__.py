"""The laptop's side of policy: reads it from the user's files, and builds each sandbox's settings."""
