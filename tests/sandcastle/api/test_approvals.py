import json

import pexpect

from tests.lab.terminal import Terminal
from tests.lab.waiting import wait_until


def fetch(laptop, *arguments):
    return laptop.spawn("exec", "--", "curl", "-so", "/dev/null", "-w", "%{http_code}", *arguments)


def status(curl):
    return curl.communicate()[0]


def held(laptop):
    return wait_until(lambda: json.loads(laptop.sc("approvals", "ls", "--json").stdout), "a held request")[0]


def test_a_script_decides_what_an_ask_rule_holds(box, world):
    box.sc("allow", "ask", "allowed.test", "DELETE")
    curl = fetch(box, "-XDELETE", "https://allowed.test/site")
    question = held(box)
    assert (question["domain"], question["request"], question["rule"]) == (
        "allowed.test",
        "DELETE /site",
        None,
    )
    assert "only be approved once" in box.refused(
        "approvals", "approve", str(question["id"]), "--scope=always"
    )
    box.sc("approvals", "deny", str(question["id"]))
    assert status(curl) == "403" and not world.seen("allowed.test")
    assert "No request" in box.refused("approvals", "approve", str(question["id"]))

    curl = fetch(box, "-XDELETE", "https://allowed.test/site")
    box.sc("approvals", "approve", str(held(box)["id"]))
    assert status(curl) == "200" and len(world.seen("allowed.test")) == 1


def test_an_unlisted_domain_is_held_only_while_a_script_follows(box, world):
    assert status(fetch(box, "https://new.test/")) == "403"
    with box.spawn("approvals", "ls", "--follow", "--json") as follower:
        try:
            assert follower.stdout.readline() == "[]\n"
            curl = fetch(box, "https://new.test/")
            [question] = json.loads(follower.stdout.readline())
            assert not world.seen("new.test")
            box.sc("approvals", "approve", str(question["id"]), "--scope", "always")
            assert status(curl) == "200"
        finally:
            follower.kill()
    assert (box.repo / ".sc/allowlist.txt").read_text() == "allowed.test\nnew.test\n"


def test_set_up_asks_the_person_at_the_terminal(laptop, world):
    answers = {"once.test": "o", "own.test": "sandbox", "kept.test": "A", "never.test": "n"}
    loop = f"for site in {' '.join(answers)}; do curl -so /dev/null -w '%{{http_code}} ' https://$site; done"
    laptop.write(".sc/setup.sh", f"{loop} > statuses\n")
    arguments = [*laptop.command[1:], "start", "-d", "box"]
    with Terminal(laptop.command[0], arguments, cwd=laptop.repo, env=laptop.env, timeout=120) as terminal:
        terminal.expect("Accept these files")
        terminal.send("y\nalways\n")  # typed ahead, so it answers nothing
        for site, answer in answers.items():
            terminal.expect(f"waiting to reach {site}.*Allow it")
            terminal.sendline("")
            terminal.expect("Allow it")
            assert not world.seen(site)
            terminal.sendline(answer)
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 0
    assert laptop.inside("cat statuses") == "200 200 200 403 "
    assert laptop.inside(loop) == "403 200 200 403 "
    assert not world.seen("never.test")
    assert (laptop.repo / ".sc/allowlist.txt").read_text() == "kept.test\n"
