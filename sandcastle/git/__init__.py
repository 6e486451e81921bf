"""Carries work between the user's repository and a sandbox's clone.

In: `starting_point` settles what to start from, and `seeding` sends it. Out: a `survey` says what the
sandbox has, and `receiving` brings it as checked objects, for `pulling`, `forking` and `saving`.
At a removal, an `inventory` lists what git does not hold, and `plain_files` saves it.

Git never runs in the clone outside the sandbox, and nothing of the clone's configuration leaves it.
"""
