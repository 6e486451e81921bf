"""EC2 hosts: SSH plus a lifecycle.

A *machine* is one instance with its security group. Its record is saved before AWS is asked for anything,
and all that is made for it is tagged at creation, so that a kill leaves nothing that cannot be found.
"""
