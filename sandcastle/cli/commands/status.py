from sandcastle.cli import options
from sandcastle.cli.printing import show_json, show_table

app = options.new_app()


@app.command()
def status(
    name: options.NameArgument = None, sandbox: options.SandboxOption = None, as_json: options.Json = False
) -> None:
    """Show a sandbox's state, branch and host."""
    found = options.chosen_sandbox(name, sandbox).status()
    if as_json:
        show_json(found)
    else:
        show_table(list(found.items()))
