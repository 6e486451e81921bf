"""Checks that understand one protocol, such as git's or a model API's. No rule lifts them.

Each is an `exchange.Gate`: it reads the request, and leaves the judgement to a function in `policy`.
"""
