"""Names that both a project and a template can give."""

from typing import Annotated

from pydantic import StringConstraints

type PackageName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9+.-]+(=[A-Za-z0-9+.:~-]+)?$")]
type ImageName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][A-Za-z0-9_.:/@-]*$")]
