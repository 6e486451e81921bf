"""Brings a sandbox's servers to the laptop's loopback: by name through the router, or as plain TCP.

Only the user's own commands open a port here. Nothing that a sandbox does or says can.
"""
