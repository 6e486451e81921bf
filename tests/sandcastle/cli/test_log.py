import json
import signal

from tests.lab.fence import Fence

STATUS = "curl -s -m 20 -o /dev/null -w '%{http_code} '"


def files_of(laptop):
    """The host's log, and the laptop's copy."""
    [record] = laptop.records()
    state = laptop.home / ".local/state/sandcastle"
    return [state / folder / record["id"] / "audit.jsonl" for folder in ("hosted", "history")]


def test_the_log_is_followed_as_text_and_outlasts_a_stop(laptop):
    laptop.start("box")
    laptop.inside("curl -s https://github.com/ https://before.test/")
    with laptop.spawn("log", "-f", "--denied") as log:
        try:
            assert "deny   GET before.test/  before.test is not on the allowlist" in log.stdout.readline()
            laptop.inside(r"curl -s --request-target $'/\e[2J' https://after.test/")
            assert r"GET after.test/\x1b[2J  the request's method or path is" in log.stdout.readline()
        finally:
            log.send_signal(signal.SIGINT)
        assert "Traceback" not in log.stderr.read()
    laptop.sc("stop")
    requests = [(each["domain"], each["verdict"]) for each in laptop.log() if each["domain"]]
    assert requests == [("github.com", "allow"), ("before.test", "deny"), ("after.test", "deny")]


def test_verify_finds_damage_on_either_side_and_the_copy_survives_the_hosts(laptop):
    def faults():
        result = laptop.sc("log", "--verify", "--json", check=False)
        found = {where: each["faults"] for where, each in json.loads(result.stdout).items() if each["faults"]}
        assert result.returncode == bool(found)
        return found

    laptop.start("box")
    laptop.inside("curl -s https://a.test/[1-3]")
    assert faults() == {}
    for where, file in zip(("host", "laptop"), files_of(laptop), strict=True):
        whole = file.read_text()
        file.write_text(whole.replace("a.test", "b.test", 1))
        assert faults() == {where: ["record 2 does not follow from those before it: it was edited"]}
        file.write_text("".join(whole.splitlines(keepends=True)[:-1]))
        assert faults() == {where: ["record 4 is cut off the end"]}
        file.write_text(whole)

    original, copy = files_of(laptop)
    original.unlink()
    laptop.inside("curl -s https://a.test/")
    assert [record["id"] for record in laptop.log()] == [1, 2, 3, 4, 5]
    assert faults() == {"host": ["records 1 to 4 are missing"]}

    laptop.sc("rm", "box")
    copy.write_text(copy.read_text().replace('"time": "', '"time": "then', 1)[:-10])
    assert "FAIL  on the laptop: record 6 is cut off" in laptop.sc("log", "--verify", check=False).stdout
    assert "A damaged line of the log is left out" in laptop.sc("log").stderr


def test_nothing_goes_out_while_the_log_cannot_be_written(laptop, world):
    laptop.write(".sc/allowlist.txt", "a.test\ntunnel pinned.test\n")
    laptop.start("box")
    fence, (log, _) = Fence(laptop), files_of(laptop)
    script = f"for url in http://a.test https://a.test https://pinned.test; do {STATUS} $url || true; done"
    kept = log.rename(log.with_suffix(".kept"))
    log.mkdir()
    world.requests.clear()
    assert (fence.run(script), world.requests) == ("503 503 000 ", [])
    log.rmdir()
    kept.rename(log)
    assert (fence.run(script), len(world.requests)) == ("200 200 200 ", 3)
    assert "The log could not be written for a while" in laptop.sc("report").stdout
