"""`python -m tests.lab.reference` rewrites docs/commands.md from the commands' own help."""

import inspect
import shlex

import typer

from sandcastle.cli.main import app
from tests.lab.supplies import CHECKOUT

PAGE = CHECKOUT / "docs/commands.md"
_OPENING = """# Commands

This page is made from `sc COMMAND --help` by `scripts/reference`.

| Option | Meaning |
| --- | --- |
| `-s NAME` | Picks the sandbox. It may be left out when the repository has one. |
| `-y` | Answers yes to routine questions. It never discards work or accepts a wider policy. |
| `--json` | Prints JSON. |

Results go to stdout, and progress and errors to stderr. Colour needs a terminal, and `NO_COLOR` turns it off.
`sc --install-completion` sets up the Tab key in bash, zsh or fish, with the names of your sandboxes.
"""
_COMMON = ("--sandbox", "--yes", "--json")


def leaf_commands(command=None, path=("sc",)):
    command = command or typer.main.get_command(app)
    if not hasattr(command, "list_commands"):
        yield path, command
        return
    for name in command.list_commands(None):
        yield from leaf_commands(command.get_command(None, name), (*path, name))


def _parts(command):
    prose, _, examples = inspect.cleandoc(command.help).partition("\b")
    return prose.strip(), [line.strip() for line in examples.strip().splitlines()[1:]]


def examples_of(command):
    return _parts(command)[1]


def parse(line):
    """Has the real parser read a line, and returns which command it is. Nothing runs."""
    words = shlex.split(line, comments=True)
    words = words[: min((words.index(each) for each in ("|", ">") if each in words), default=None)]
    path, command = next((p, c) for p, c in leaf_commands() if tuple(words[: len(p)]) == p)
    command.make_context(path[-1], words[len(path) :])
    return path


def _section(path, command):
    context, (prose, examples) = typer.Context(command), _parts(command)
    parameters = [each for each in command.params if not getattr(each, "hidden", False)]
    usage = [*path, *(each.metavar or each.name.upper() for each in parameters if each.opts[0][0] != "-")]
    usage += [f"[{max(each.opts, key=lambda o: -len(o))}]" for each in parameters if each.opts[0] in _COMMON]
    own = [
        each.get_help_record(context)
        for each in parameters
        if each.opts[0][0] == "-" and each.opts[0] not in _COMMON
    ]
    rows = [f"| `{name.replace('|', r'\|')}` | {meaning} |" for name, meaning in own]
    table = ["| Option | Meaning |", "| --- | --- |", *rows, ""] if rows else []
    synopsis = " ".join(usage).replace("[-s]", "[-s NAME]")
    return [
        f"## {' '.join(path)}",
        "",
        f"`{synopsis}`",
        "",
        prose,
        "",
        *table,
        "```text",
        *examples,
        "```",
        "",
    ]


def page():
    return "\n".join([_OPENING, *(line for each in leaf_commands() for line in _section(*each))])


if __name__ == "__main__":
    PAGE.write_text(page())
