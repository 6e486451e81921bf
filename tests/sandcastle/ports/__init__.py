"""Makes this folder a package, so that pytest ends `pair` with it."""
