"""Checks that understand one protocol, such as git's or a model API's. No rule lifts them.

Each is declared as a `GateKind` in `policy`, and listed in `policy/gates.py`. The code here reads the
request, and leaves the decision to a function in `policy`.
"""
