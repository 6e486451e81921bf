from tests.lab.sc_mcp import YES, connected
from tests.lab.waiting import wait_until

FETCH = "curl -so /dev/null -w '%{http_code}' https://wanted.test"


def test_a_policy_that_the_caller_wrote_is_never_accepted(laptop, world):
    laptop.write(".sc/allowlist.txt", "allowed.test\n")
    laptop.write(".sc/config.toml", '[templates.own]\nrules = ["wanted.test"]\n')
    with connected(laptop) as call:
        call.answer = YES
        assert "sc policy apply" in call.refused("start")
        assert "sc policy apply" in call.refused("run_script", language="shell", script=FETCH)
        assert call("templates")["templates"] == [] and not laptop.records()
        laptop.sc("policy", "apply")
        call("start", name="box")

        laptop.write(".sc/allowlist.txt", "wanted.test\n")
        assert "sc policy apply" in call.refused("start")
        assert "follows what you last accepted" in call("start", name="box")["notes"]
        assert call("exec", sandbox="box", command=FETCH)["stdout"] == "403"
        assert not world.seen("wanted.test") and not call.questions
        laptop.sc("policy", "apply")
        assert call("exec", sandbox="box", command=FETCH)["stdout"] == "200"


def test_what_goes_beyond_the_usual_is_refused_or_put_to_the_user(laptop, world):
    templates = {
        "open": 'rules = ["wanted.test"]',
        "rich": "lease = {budget = 50}",
        "strict": 'rules = ["deny github.com"]\nlease = {budget = 1}',
    }
    tables = "[lease]\nbudget = 5\n" + "".join(f"[templates.{k}]\n{v}\n" for k, v in templates.items())
    laptop.configure('host = "ssh://me@build.test"', tables)
    laptop.write(".env", "KEPT=back\n")
    laptop.git("stash", "--include-untracked")
    with connected(laptop) as call:
        offered = {each["name"]: each["needs_confirmation"] for each in call("templates")["templates"]}
        assert offered == {"open": True, "rich": True, "strict": False}
        assert "'local' or 'ec2'" in call.refused("start", on="ssh://me@other.test")
        assert "no argument `dirty`" in call.refused("start", dirty=True)
        assert "no argument `branch`" in call.refused("start", branch="release")
        assert "no branch or tag" in call.refused("start", on="local", from_ref="stash")
        assert "not on ssh://me@build.test" in call.refused("start", on="local")
        assert "gives it more time or money" in call.refused("start", on="local", template="rich")
        assert not laptop.records() and not world.queries

        call.answer = YES
        call("start", name="box", on="local", template="open", from_ref="main")
        assert "gives it the rule `wanted.test`" in call.questions[-1]
        assert call("exec", sandbox="box", command=FETCH)["stdout"] == "200"


def test_time_and_money_stay_within_the_users_limits(laptop):
    laptop.configure(tables='[lease]\nttl = "2h"\nbudget = 5')
    with connected(laptop) as call:
        call.answer = YES
        for beyond in ({"ttl": "off"}, {"ttl": "2h1m"}, {"budget": 5.01}):
            assert "Ask for that or less" in call.refused("start", **beyond)
        call("start", name="box", ttl="1h", budget=2)
        assert "Say what to add" in call.refused("extend", sandbox="box", ttl="off")
        extended = call("extend", sandbox="box", ttl="45m", budget=1)
        assert extended["budget"] == 3 and 3600 < extended["seconds_left"] <= 6300
        said = call.refused("extend", sandbox="box", ttl="16m")
        assert "leaves 15m to add" in said and said.endswith("sc extend -s box --ttl 16m")
        assert "leaves $2.00 to add" in call.refused("extend", sandbox="box", budget=2.01)
        laptop.start("box", "--budget", "1")
        assert "leaves $0.00 to add" in call.refused("extend", sandbox="box", budget=1)
        assert call("status", sandbox="box")["budget"] == 1 and not call.questions


def test_a_failed_set_up_shows_its_output_and_a_cancel_ends_the_script(laptop):
    laptop.write(".sc/setup.sh", "[ -e tried ] || { touch tried; echo No compiler; exit 7; }\nsleep 1000\n")
    laptop.sc("policy", "apply")

    def is_sleeping():
        return call("exec", sandbox="box", command="pgrep -x sleep")["exit_code"] == 0

    with connected(laptop) as call:
        said = call.refused("start", name="box")
        assert "exit code 7" in said and "No compiler" in said
        starting = call.begin("start", name="box")
        wait_until(is_sleeping, "the script")
        starting.cancel()
        wait_until(lambda: not is_sleeping(), "the script to end")
