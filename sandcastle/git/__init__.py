"""Carries work between the user's repository and a sandbox's clone.

In: `start_ref` settles what to start from, and `clone` sends it. Out: a `survey` says what the
sandbox has, and `fetch` brings it as checked objects, for `pull`, `fork` and `save`.
At a removal, an `inventory` lists what git does not hold, and `plain_files` saves it.

Git never runs in the clone outside the sandbox, and nothing of the clone's configuration leaves it.
"""
