from tests.lab.tui import piloted, using


@piloted
async def test_typing_cannot_answer_a_held_request(keyed_box, world):
    async with using(keyed_box) as user:
        await user.new_conversation("Claude Code")
        await user.type("!curl -sS https://held.test/x\n")
        await user.sees("F8 to answer: box wants to reach held.test")
        assert user.bells == 1
        await user.type("!: yes allow once always 1 2\n\n")
        await user.press("f8")
        await user.sees("GET /x", "Allow once")
        await user.type("yes o a s 1 2\n\n")
        await user.sees("Allow once")
        assert "held.test" in keyed_box.sc("approvals", "ls").stdout
        assert not world.seen("held.test")
        await user.choose("Allow once")
        await user.sees('"site": "held.test"')
        assert len(world.seen("held.test")) == 1


@piloted
async def test_a_question_that_is_settled_elsewhere_closes(keyed_box, world):
    async with using(keyed_box) as user:
        await user.press("f1")
        await user.type("!curl -sS https://late.test\n")
        await user.click("F8 to answer")
        await user.sees("Allow once")
        keyed_box.sc("approvals", "deny", str(user.app.sandboxes.selected.approvals[0].id))
        await user.sees("no longer waiting")
        assert "Allow once" not in user.screen
        assert not world.seen("late.test")


@piloted
async def test_denials_are_grouped_and_a_key_allows_one(keyed_box, world):
    keyed_box.inside("for n in 1 2 3; do curl -s https://wanted.test/$n; done")
    async with using(keyed_box) as user:
        await user.press("f4")
        await user.sees("3x wanted.test", "deny  GET wanted.test/3")
        assert not world.seen("wanted.test")
        await user.press("end", "a")
        await user.choose("Always")
        await user.stops_seeing("3x wanted.test")
        assert "wanted.test" in (keyed_box.repo / ".sc/allowlist.txt").read_text().split()
        keyed_box.inside("curl -f https://wanted.test/4")
        await user.sees("allow GET wanted.test/4")
