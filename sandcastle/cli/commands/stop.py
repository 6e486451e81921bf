from sandcastle.cli import options

app = options.new_app()


@app.command()
def stop(name: options.NameArgument = None, sandbox: options.SandboxOption = None) -> None:
    """Stop a sandbox, keeping its files and conversations.

    \b
    Examples:
      sc stop fix
    """
    options.chosen_sandbox(name, sandbox).stop()
