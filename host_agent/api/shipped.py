"""Where `container/`, `infra/` and `allowlist.txt` are: inside the package, or beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
SHIPPED = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parent
