"""A runtime starts the guest with no network, and with nothing of the host but the sandbox's own files.

`catalog/runtimes.py` lists them, and each is a subclass of `base.Runtime`. There is no unconfined runtime.
`tests/host_agent/runtimes/test_contract.py` holds each to the same behaviour.
"""
