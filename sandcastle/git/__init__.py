"""Carries work between the user's repository and a sandbox's clone.

Only git objects cross, and they are checked on arrival. Git never runs in the clone outside the sandbox.
"""
