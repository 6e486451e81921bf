"""Reads the examples out of the README and the docs."""

import re
import shlex
import sys
from dataclasses import dataclass

from tests.lab.supplies import CHECKOUT

PAGES = {page.name: page for page in [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]}


@dataclass
class Step:
    command: str
    shown: list[str]
    """What the page says that it prints."""


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.M | re.S)
    return [(language, text) for language, text in found if language in languages]


def steps_of(language, text):
    if language == "python":
        return [Step(shlex.join([sys.executable, "-c", text]), [])]
    steps = []
    for line in re.findall(r".*<<'END'\n(?:.*\n)*?END$|.+", text.replace("\\\n", ""), re.M):
        if language == "console" and not line.startswith("$ "):
            steps[-1].shown.append(line)
        elif line.strip() and not line.strip().startswith("#"):
            steps.append(Step(re.sub(r"  +# .*", "", line.removeprefix("$ ")), []))
    return steps
