"""What the laptop and the host agent say to each other. Light to import: every `sc` command does."""
