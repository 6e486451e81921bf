"""`sc verify`: tries the promises from inside a running sandbox.

Each attempt is aimed at a canary made for the occasion, and at nothing else. Where it can be, the outcome
is judged by what the canary saw, since the sandbox's output is untrusted.
"""
