"""Moves work between the user's repository and a sandbox's clone.

In: `start_ref` resolves the starting commit, and `clone` sends it. Out: `survey` reads the sandbox's git
state, and `fetch` downloads and checks its objects, for a pull, a fork or `save`.
Before a removal, `inventory` lists what git does not hold, and `plain_files` saves it.

Git never runs in the clone outside the sandbox, and nothing of the clone's configuration leaves it.
"""
