"""One-shot runs: a command or script in a sandbox of its own, which is then removed."""
