"""The laptop's side of policy: gathering it from the user's files, and telling sandboxes."""
