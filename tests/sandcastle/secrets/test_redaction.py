import gzip
import queue
from types import SimpleNamespace

import pytest

from host_agent.api.mcp import McpServer, Program
from host_agent.api.sandbox import GetStatus, Status
from host_agent.api.settings import Configure, Settings
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.config.project import Bundle
from sandcastle.secrets import store
from sandcastle.secrets.redacted_command import RedactedCommand
from sandcastle.secrets.redaction import Redactor, redact_configuration
from sandcastle.secrets.search import Value
from tests.lab.terminal import Terminal

STORED, FETCHED, LEFT_OUT = "canary-stored-Zq81", "canary-fetched-Lm02", "canary-left-out-Kd93"
FIND_REAL_VALUES = """
    { env; git cat-file --batch-all-objects --batch; } | grep -ao 'canary-.*' || true
    grep -rls canary- /workspace ~ /run/sandcastle /tmp || true
"""


@pytest.fixture
def laptop(laptop):
    laptop.configure(
        'bring = ["instructions", "skills"]', '[templates.narrow]\nsecrets = ["STORED", "FETCHED"]'
    )
    where = ("--domain", "allowed.test")
    laptop.sc("secret", "set", "STORED", *where, stdin=STORED)
    laptop.sc("secret", "set", "FETCHED", *where, "--from-command", f"echo >>~/fetches; echo {FETCHED}")
    laptop.sc("secret", "set", "LEFT_OUT", *where, "--global", stdin=LEFT_OUT)
    return laptop


def placeholders(laptop, sandbox=None):
    return laptop.inside('echo "$STORED $FETCHED"', sandbox=sandbox).split()


def test_files_arrive_with_working_placeholders_by_every_route(laptop):
    everything = f"{STORED} {FETCHED} {LEFT_OUT}\n"
    laptop.write(".env", everything)
    for name in (".claude/CLAUDE.md", ".claude/skills/deploy/SKILL.md"):
        (laptop.home / name).parent.mkdir(parents=True, exist_ok=True)
        (laptop.home / name).write_text(everything)

    said = laptop.start("box", "--dirty", "--template", "narrow").stderr
    for place in (".env", "~/.claude/CLAUDE.md", "~/.claude/skills/deploy/SKILL.md"):
        assert f"{place} (FETCHED, LEFT_OUT, STORED)" in said
    laptop.write("data/.env.local", everything)
    laptop.write("data/large", b"\0" * (5 * 2**20 - 4) + STORED.encode())
    said += laptop.sc("cp", "data", ":running").stderr
    laptop.sc("stop")
    said += laptop.sc("cp", "data/.env.local", ":stopped").stderr
    assert said.count("data/.env.local (FETCHED, LEFT_OUT, STORED)") == 2
    assert "canary" not in said
    laptop.sc("fork", "twin")

    [stored] = laptop.home.glob(
        f".local/state/sandcastle/hosted/{record_of(laptop, 'box')}/placeholders.json"
    )
    stored.write_text("")
    laptop.start("box")
    for sandbox in ("box", "twin"):
        files = "cat .env running/.env.local stopped ~/.claude/skills/deploy/SKILL.md"
        [line] = set(laptop.inside(files, sandbox=sandbox).splitlines())
        assert line.split()[:2] == placeholders(laptop, sandbox)
        assert laptop.inside(f"tail -c {len(STORED)} running/large", sandbox=sandbox) == line.split()[0]
        assert laptop.inside(FIND_REAL_VALUES, sandbox=sandbox) == ""


def record_of(laptop, name):
    return next(record["id"] for record in laptop.records() if record["name"] == name)


def test_a_carried_placeholder_is_swapped_by_the_gateway(laptop, world):
    laptop.write(".env", f"KEY={STORED}\n")
    laptop.start("box", "--dirty")
    laptop.inside('. ./.env; curl -sf -H "X-Key: $KEY" https://allowed.test/')
    assert world.seen("allowed.test")[-1].headers["x-key"] == STORED


def test_commands_get_placeholders_and_run_no_secrets_command(laptop):
    laptop.start("box")
    stored, fetched = placeholders(laptop)
    fetches = (laptop.home / "fetches").read_text()

    result = laptop.sc("exec", "--", "sh", "-c", f"echo {FETCHED}; cat", stdin=f"a {STORED} canary")
    assert result.stdout == f"{fetched}\na {stored} canary"
    assert "the command (FETCHED)" in result.stderr
    assert "the input (STORED)" in result.stderr
    assert (laptop.home / "fetches").read_text() == fetches

    with laptop.spawn("exec", "--", "sh", "-c", "head -c3; echo; cat") as dialogue:
        dialogue.stdin.write(STORED[:3])
        dialogue.stdin.flush()
        assert dialogue.stdout.readline() == "can\n"
        assert dialogue.communicate(STORED[3:])[0] == stored[3:]

    reading = 'echo ready; head -c1 >/dev/null; echo pressed; read -r line; echo "got $line."'
    arguments = [*laptop.command[1:], "exec", "--", "sh", "-c", f"stty -icanon -echo; {reading}"]
    with Terminal(laptop.command[0], arguments, cwd=laptop.repo, env=laptop.env, timeout=120) as terminal:
        terminal.expect_exact("ready")
        terminal.send("c")
        terminal.expect_exact("pressed")
        terminal.sendline(STORED)
        terminal.expect_exact(f"got {stored}.")
        terminal.expect_exact("the input (STORED)")

    exposed = laptop.sc("exec", "--", "echo", STORED, FETCHED, env={"SC_EXPOSE_SECRETS": "STORED"})
    assert exposed.stdout == f"{STORED} {fetched}\n"

    laptop.sc("secret", "set", "STORED", stdin=f"{STORED}-rotated")
    assert laptop.sc("exec", "cat", stdin=f"{STORED}-rotated").stdout == stored
    binary = laptop.sc("exec", "--", "sh", "-c", "cat >received", stdin=f"\0{STORED}-rotated\0", check=False)
    assert (binary.returncode, "The input is binary" in binary.stderr) == (125, True)
    assert laptop.inside(FIND_REAL_VALUES) == ""


def test_what_cannot_be_replaced_stops_before_anything_is_made(laptop):
    laptop.commit(".env", STORED)
    assert "the committed .env (STORED)" in laptop.refused("start", "-d", "-y")
    assert "the committed .env (STORED)" in laptop.refused("run", "-y", "--", "true")
    assert laptop.records() == []

    arguments = [*laptop.command[1:], "start", "box", "-d", "-y"]
    with Terminal(laptop.command[0], arguments, cwd=laptop.repo, env=laptop.env, timeout=120) as terminal:
        terminal.expect_exact("now and from now on? [y/N]")
        terminal.sendline("y")
        terminal.expect_exact("box is running")
        terminal.read()
    assert laptop.sc("run", "--", "cat", ".env").stdout == STORED

    laptop.write("data/first", "harmless")
    laptop.write("data/keys.gz", gzip.compress(FETCHED.encode() * 9))
    assert "data/keys.gz (FETCHED)" in laptop.refused("cp", "-y", "data", ":copy")
    (laptop.repo / "data/keys.gz").unlink()
    assert "the git objects in" in laptop.refused("cp", "-y", ".", ":copy")
    assert laptop.inside("ls") == "README.md\n"


def test_runs_scripts_and_plain_variables_get_placeholders(laptop):
    laptop.write(".sc/config.toml", f'[variables]\nADDRESS = "https://me:{FETCHED}@allowed.test"\n')
    laptop.write(".sc/setup.sh", f"echo {STORED} >~/from-setup\n")
    laptop.write(
        "script.sh", f'echo {STORED} "$1" "$(cat)" "$(cat ~/from-setup)" "$ADDRESS"; echo "$STORED $FETCHED"'
    )
    laptop.sc("policy", "apply")

    result = laptop.sc("run", "--script", "script.sh", "--", FETCHED, stdin=STORED)

    got, known = result.stdout.splitlines()
    stored, fetched = known.split()
    assert got == f"{stored} {fetched} {stored} {stored} https://me:{fetched}@allowed.test"
    for place in ("script.sh (STORED)", ".sc/setup.sh (STORED)", "$ADDRESS (FETCHED)"):
        assert place in result.stderr


def test_a_stdio_servers_settings_are_redacted_though_the_host_agent_predates_the_calls(
    tmp_path, monkeypatch
):
    def answer(call, _reply):
        if not isinstance(call, GetStatus):
            raise SandcastleError("The host agent does not understand that.")
        return Status(offline=False, configured=True, placeholders={"FETCHED": "its-placeholder"})

    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    store.save(store.Binding(name="FETCHED", repository=None, domains=["a.test"], command=f"echo {FETCHED}"))
    record = SimpleNamespace(repository=tmp_path, bundle=Bundle())
    control = SimpleNamespace(call=answer, host=SimpleNamespace(record=record))

    def configuration(text):
        program = Program(command=["serve", text], setup=text, files={"a": text}, variables={"B": text})
        return Configure(settings=Settings(tools={"notes": McpServer(reached=program)}))

    assert redact_configuration(configuration(FETCHED), control) == configuration("its-placeholder")


@pytest.mark.parametrize("key", [b"c", b"\x1b[?1;0;0c"])
def test_a_key_or_escape_sequence_goes_whole_and_at_once(tmp_path, key):
    sent = []
    channel = SimpleNamespace(send=lambda _kind, data: sent.append(data))
    redactor = Redactor(tmp_path, lambda _: [Value("STORED", STORED)], lambda _: "placeholder", Reporter())
    RedactedCommand(channel, redactor, is_terminal=True, reports_at_end=True).write(key)
    assert sent == [key]


def test_whole_input_does_not_show_that_a_value_begins_with_its_end(tmp_path):
    sent = queue.SimpleQueue()
    channel = SimpleNamespace(send=lambda _kind, data=b"": sent.put(data))
    redactor = Redactor(tmp_path, lambda _: [Value("STORED", STORED)], lambda _: "placeholder", Reporter())
    RedactedCommand(channel, redactor, is_terminal=False, reports_at_end=False).feed(b"guess: cana")
    assert list(iter(sent.get, b"")) == [b"guess: cana"]


def test_a_secret_that_the_host_lacks_is_fetched_only_when_it_could_be_there(laptop):
    source = f"echo >>~/prompts; echo {LEFT_OUT}"
    laptop.sc("secret", "set", "LEFT_OUT", "--global", "--domain", "allowed.test", "--from-command", source)
    laptop.start("box", "--template", "narrow")
    prompts = (laptop.home / "prompts").read_text()

    laptop.sc("exec", "--", "sh", "-c", "cat >/dev/null # a long command", stdin="some ordinary input\n")
    assert (laptop.home / "prompts").read_text() == prompts
    assert "canary" not in laptop.sc("exec", "--", "echo", f"key={LEFT_OUT};").stdout
    assert "canary" not in laptop.sc("exec", "cat", stdin=f"key={LEFT_OUT};").stdout


def test_a_copy_out_keeps_the_file_that_has_the_real_value(laptop):
    laptop.start("box")
    laptop.write("app/.env", f"KEY={STORED}\n")
    laptop.write("app/notes", "old")
    laptop.sc("cp", "app", ":")
    laptop.inside("echo new >app/notes")

    assert "app/.env (STORED)" in laptop.refused("cp", "-y", ":app", ".")
    assert (laptop.repo / "app/.env").read_text() == f"KEY={STORED}\n"
    assert (laptop.repo / "app/notes").read_text() == "new\n"
    laptop.sc("cp", ":app/.env", "theirs")
    laptop.inside("echo MORE=1 >>app/.env")
    laptop.sc("cp", ":app/.env", "theirs")
    assert (laptop.repo / "theirs").read_text() == f"KEY={placeholders(laptop)[0]}\nMORE=1\n"


def test_a_sessions_file_keeps_its_real_value(laptop):
    laptop.sc("run", "--session", "audit", "--", "sh", "-c", 'touch "$SC_OUTPUT/keys"')
    [file] = [each for each in laptop.home.rglob("keys") if "audit" in str(each)]
    file.write_text(STORED)
    laptop.sc("run", "--session", "audit", "--", "sh", "-c", 'test "$(cat "$SC_OUTPUT/keys")" = "$STORED"')
    assert file.read_text() == STORED
