from tests.lab.terminal import Terminal


def test_ec2_is_offered_once_with_its_price_and_only_to_a_person(api_laptop):
    laptop = api_laptop

    def start(name):
        return Terminal(
            laptop.command[0],
            [*laptop.command[1:], "start", "-dy", name],
            cwd=laptop.repo,
            env=laptop.env,
            timeout=120,
        )

    assert "on local" in laptop.start("unattended").stdout and not laptop.cloud.calls
    with start("asked") as terminal:
        terminal.expect(r"costs about \$0\.11 an hour")
        terminal.sendline("n")
        terminal.expect("asked is running on local")
    with start("not-asked") as terminal:
        assert terminal.expect(["not-asked is running on local", "an hour"]) == 0
    assert not laptop.cloud.instances
