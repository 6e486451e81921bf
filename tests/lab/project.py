PACKAGES = 'packages = ["figlet", "postgresql"]\n'
"""For `.sc/config.toml`. Each distinct list builds an image layer, so the tests share this one."""
