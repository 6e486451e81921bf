"""The ProxyCommand: `python -m sandcastle.editors.ssh_proxy ID`. Users' SSH entries name this module."""

import functools
import os
import sys

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import say
from sandcastle.editors.ssh import serve_connection
from sandcastle.state import records


def main(sandbox_id: str) -> None:
    with serve_connection(records.load(sandbox_id)) as sshd:
        sshd.feed(iter(functools.partial(os.read, 0, 256 * 1024), b""))
        for stream, data in sshd:
            if stream == "stderr":
                say(data.decode(errors="replace").replace("\r", "").rstrip())
            else:
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except (BrokenPipeError, KeyboardInterrupt):
        os._exit(0)  # ssh has gone
    except (SandcastleError, OSError) as error:
        say(f"sc: {error}")
        sys.exit(1)
