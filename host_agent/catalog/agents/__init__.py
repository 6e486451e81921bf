"""Coding agents. To add one, write a module with an `Agent` and list it in `registry.py`.

`sc --help` loads this package, so it uses only the standard library.
"""
