from typing import Literal

type Belonging = Literal["instructions", "skills", "commands"]
"""What `bring` in the user's config can name."""
