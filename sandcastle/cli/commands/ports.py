from sandcastle.base.text import say, show_json, show_table
from sandcastle.cli import options

app = options.new_app()


@app.command()
def ports(
    name: options.NameArgument = None, sandbox: options.SandboxOption = None, as_json: options.Json = False
) -> None:
    """List the servers that listen in a sandbox, and their addresses.

    \b
    Examples:
      sc ports --json
    """
    chosen = options.chosen_sandbox(name, sandbox)
    found = chosen.ports()
    if as_json:
        show_json(found)
    elif found:
        show_table([("PORT", "URL"), *((row["port"], row["url"]) for row in found)])
        port = found[0]["port"]
        say(f"If a name does not resolve: `sc forward {port} -s {chosen.name}`, then http://localhost:{port}")
    else:
        say(f"Nothing is listening in {chosen.name}.")
