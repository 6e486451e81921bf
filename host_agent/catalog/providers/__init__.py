"""Model providers. To add one, write a module with a `Provider` and list it in `registry.py`."""
