"""Runs coding agents in the sandbox, and keeps their conversations outside it.

A *conversation* is a numbered log of events and a `State`, stored together in a `Journal`. A *turn* is
one message and the agent's work on it. A *run* is one process of the agent, which serves many turns.
A *driver* translates between one agent's protocol and events, with no I/O of its own.

Every change is a `Step`, stored in one write along with how much of the run's output it accounts for.
After a crash the same output therefore gives the same events, once.
"""
