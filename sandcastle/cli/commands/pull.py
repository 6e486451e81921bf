from sandcastle.cli import options

app = options.new_app()


@app.command()
def pull(sandbox: options.SandboxOption = None, yes: options.Yes = False) -> None:
    """Bring the sandbox's branch into this repository.

    \b
    Examples:
      sc pull -s fix
    """
    options.chosen_sandbox(sandbox, yes=yes).pull()
