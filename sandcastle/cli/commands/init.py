from pathlib import Path

from sandcastle.cli import options

app = options.new_app()


@app.command()
def init(yes: options.Yes = False) -> None:
    """Propose a .sc/ folder from the repository's lockfiles.

    \b
    Examples:
      sc init
    """
    from sandcastle.api.init import initialize
    from sandcastle.api.repositories import required_repository_at

    initialize(required_repository_at(Path.cwd()), options.console(yes))
