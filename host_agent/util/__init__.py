"""Files, descriptors and processes. Nothing here knows what a sandbox is."""
