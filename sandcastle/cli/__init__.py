"""The command line. Each module in `commands/` is the command of that name, as a Typer `app`."""
