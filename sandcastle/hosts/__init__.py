"""The kinds of host that run sandboxes. `kind.py` is their interface, and `registry.py` lists them."""
