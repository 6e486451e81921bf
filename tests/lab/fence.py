"""Drives one local sandbox through its control API, for tests of the gateway itself."""

import io
import json
import tarfile
import textwrap
from pathlib import Path

from host_agent.api.base import Done
from host_agent.api.sandbox import Exec
from host_agent.api.settings import Configure, RuleLine, Secret, Settings
from sandcastle.client.control import Control
from sandcastle.hosts.local import LocalHost
from sandcastle.state.records import Record
from tests.lab.seal import NETWORK

TOKEN = "tok_Zq8Lm4xW7rT2vReal9secret"


class Fence:
    def __init__(self, laptop):
        self.laptop = laptop
        [record] = map(Record.model_validate, laptop.records())
        self.control = Control(LocalHost(record), record.port, record.token)
        self.folder = laptop.home / ".local/state/sandcastle/hosted" / record.id
        self._logged = 0

    def allow(self, *rules, token_for=None, networks=(NETWORK,), **secret):
        """Replace the policy. With `token_for`, `$TOKEN` is bound to that domain."""
        lines = [RuleLine(text=rule, source="test") for rule in rules]
        secrets = (
            [Secret(**{"name": "TOKEN", "value": TOKEN, "domains": [token_for]} | secret)]
            if token_for
            else []
        )
        settings = Settings(rules=lines, private_networks=list(networks))
        self.control.call(Configure(settings=settings, secrets=secrets), Done)

    def spawn(self, script):
        return self.control.spawn(Exec(argv=["bash", "-ec", textwrap.dedent(script)]))

    def run(self, script, stdin=b"", check=True):
        """Its stdout; with `check=False`, its stderr too."""
        with self.spawn(script) as command:
            command.feed(stdin)
            result = command.result()
        output = (result.stdout + result.stderr).decode(errors="replace")
        assert not (check and result.exit_code), f"{output}\n{self.diagnostics()}"
        return result.stdout.decode(errors="replace") if check else output

    def python(self, program):
        return self.run("python3 -", textwrap.dedent(program).encode())

    def add_libraries(self, *modules):
        """Copy pure-Python packages in, beside the clone's files."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for module in modules:
                tar.add(Path(module.__file__).parent, module.__name__)
        self.run("tar -x", archive.getvalue())

    def news(self):
        """The log's records since the last call, but for changes of policy."""
        with (self.folder / "audit.jsonl").open("rb") as log:
            log.seek(self._logged)
            lines = log.readlines()
            self._logged = log.tell()
        return [record for record in map(json.loads, lines) if record["kind"] != "policy"]

    def reasons(self):
        return [record["reason"] for record in self.news()]

    def diagnostics(self):
        return (self.folder / "host-agent.log").read_text()


def next_output(command):
    return next(iter(command))[1].decode()
