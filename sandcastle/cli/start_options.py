"""What `sc start` and `sc run` both take."""

from typing import Annotated, Literal

import typer

On = Annotated[str | None, typer.Option(metavar="HOST", help="local, ec2 or ssh://USER@HOST.")]
Runtime = Annotated[Literal["docker", "bubblewrap"] | None, typer.Option(help="What confines it.")]
Template = Annotated[str | None, typer.Option(metavar="NAME", help="A bundle from the config.")]
Ttl = Annotated[str | None, typer.Option(metavar="TIME", help="Stop after this long, such as 2h.")]
Budget = Annotated[str | None, typer.Option(metavar="DOLLARS", help="Stop when this is spent.")]
Dedicated = Annotated[bool, typer.Option("--dedicated", help="Share no EC2 host.")]
FromRef = Annotated[str | None, typer.Option("--from", metavar="REF", help="Start there, not at HEAD.")]
Branch = Annotated[str | None, typer.Option(metavar="NAME|PR", help="Continue this branch or pull request.")]
Dirty = Annotated[bool, typer.Option("--dirty", help="Carry uncommitted and untracked files.")]
