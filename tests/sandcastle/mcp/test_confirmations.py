from tests.lab.sc_mcp import NO, YES, connected


def test_removal_needs_a_yes_about_that_very_sandbox(laptop):
    def replace_it_and_agree():
        call.answer = NO
        other("remove", sandbox="box")
        other("start", name="box")
        return YES

    with connected(laptop, era="legacy") as legacy, connected(laptop) as modern:
        modern("start", name="box")
        for call, other in [(legacy, modern), (modern, legacy)]:
            call.answer, call.questions, other.answer = replace_it_and_agree, [], YES
            assert "did not confirm" in call.refused("remove", sandbox="box")
            assert len(call.questions) == 2
            assert call.questions[0].startswith("Remove the sandbox box of shop?")
        modern("exec", sandbox="box", command="echo unsaved > file")
        modern.answer = YES
        assert "/uncommitted" in modern("remove", sandbox="box")["notes"]
    saved = laptop.git("for-each-ref", "--format=%(refname)", "refs/sandcastle")
    assert not laptop.records() and laptop.git("show", f"{saved}:file") == "unsaved"


def test_nothing_is_billed_without_a_yes(warm_ec2_laptop):
    laptop, cloud = warm_ec2_laptop, warm_ec2_laptop.cloud
    laptop.configure('host = "ec2"')
    with connected(laptop, can_ask=False) as call:
        assert call.refused("start", name="box", ttl="1h").endswith("run: sc start box -d --ttl=1h")
        assert call.refused("run_script", language="shell", script="ls").endswith("sc run --script script.sh")
    with connected(laptop) as call:
        assert "time limit is 12h" in call.refused("start", ttl="13h")
        assert "did not confirm" in call.refused("start", name="box")
        assert "m7i-flex.large" in call.questions[0] and "an hour" in call.questions[0]
        assert not cloud.instances and not laptop.records()

        call.answer = YES
        assert call("start", name="box")["state"] == "running"
        [instance] = cloud.living()
        call("stop", sandbox="box")
        call.answer = NO
        assert "Resume the sandbox box on EC2, at about $" in call.refused("start", name="box")
        for tool in ("diff", "pull", "wait", "remove"):
            assert "host is off" in call.refused(tool, sandbox="box")
        assert call("log", sandbox="box") and call("approvals", sandbox="box")["pending"] == []
        assert instance.state == "stopped"

        call.answer, call.questions = YES, []
        call("remove", sandbox="box")
        assert len(call.questions) == 1 and not cloud.living()
