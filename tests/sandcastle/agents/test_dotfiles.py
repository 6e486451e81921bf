import pytest

from sandcastle.agents import dotfiles
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from tests.lab.model import ScriptedModel, give_keys

ALL = ("instructions", "skills", "commands")
PRIVATE = "made-up-login-or-history"
SKILL = "---\nname: tidy\ndescription: Tidies the shelves.\n---\nTidy.\n"
BROUGHT = {
    ".claude/CLAUDE.md": "\ufeffAnswer in haiku.\r\n",
    ".codex/AGENTS.md": "Answer in limericks.\n",
    ".claude/skills/tidy/SKILL.md": SKILL,
    ".claude/skills/tidy/scripts/run.sh": "true\n",
    ".agents/skills/tidy/SKILL.md": SKILL,
    ".claude/commands/team/ship.md": "Ship it.\n",
    ".codex/prompts/ship.md": "Ship it.\n",
}
LEFT = (
    *(".claude.json", ".claude/.credentials.json", ".claude/history.jsonl", ".claude/settings.json"),
    *(".claude/projects/shop/memory/notes.md", ".claude/skills/tidy/.env", ".codex/auth.json", ".ssh/key"),
)


def furnish(home):
    for name, text in (BROUGHT | dict.fromkeys(LEFT, PRIVATE)).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    furnish(tmp_path)
    return tmp_path


def test_only_what_is_named_is_chosen(home):
    assert set(dotfiles.chosen_files(ALL, Reporter())) == set(BROUGHT)
    assert set(dotfiles.chosen_files(["instructions"], Reporter())) == {
        ".claude/CLAUDE.md",
        ".codex/AGENTS.md",
    }


@pytest.mark.parametrize(
    "link", [".claude/skills/tidy/more.md", ".claude/commands/more.md", ".claude/skills/more"]
)
def test_no_link_leads_to_a_login_or_history(home, link):
    for target in (*LEFT, ".claude", ".claude/projects", ".ssh"):
        (home / link).symlink_to(home / target)
        assert set(dotfiles.chosen_files(ALL, Reporter())) == set(BROUGHT), target
        (home / link).unlink()


@pytest.mark.parametrize(
    "linked",
    [".claude", ".claude/skills", ".claude/skills/tidy", ".claude/CLAUDE.md", ".agents/skills/tidy/SKILL.md"],
)
def test_links_into_a_folder_of_dotfiles_are_followed(home, linked):
    kept = home / "dotfiles" / linked
    kept.parent.mkdir(parents=True)
    (home / linked).rename(kept)
    (home / linked).symlink_to(kept)
    assert set(dotfiles.chosen_files(ALL, Reporter())) == set(BROUGHT)


def test_too_much_is_refused(home):
    with (home / ".claude/skills/tidy/big").open("wb") as file:
        file.truncate(dotfiles.MAX_BYTES)
    with pytest.raises(SandcastleError, match="20 MB"):
        dotfiles.chosen_files(ALL, Reporter())


def test_both_agents_get_them_once_the_setting_asks(laptop, world):
    model = ScriptedModel(world)
    furnish(laptop.home)
    give_keys(laptop)
    laptop.start("box")
    assert not laptop.inside("grep -rl -e haiku -e Tidies ~ || true")

    laptop.configure('bring = ["instructions", "skills", "commands"]')
    laptop.inside("echo 'Noted inside.' >> ~/.claude/CLAUDE.md")
    laptop.start("box")
    laptop.start("box")
    assert not laptop.inside(f"grep -rl {PRIVATE} ~ || true")
    instructions = laptop.inside("cat ~/.claude/CLAUDE.md")
    assert [instructions.count(text) for text in ("haiku", "Noted inside.", "sandcastle: end -->")] == [
        1,
        1,
        1,
    ]
    for agent, own in (("claude", "haiku"), ("codex", "limericks")):
        laptop.sc("prompt", "--agent", agent, "hello")
        assert own in model.calls[-1].context
        assert "Tidies the shelves" in model.calls[-1].context
