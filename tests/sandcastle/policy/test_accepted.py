from datetime import UTC, datetime

import pytest

from sandcastle.api import creation
from sandcastle.api.policy_changes import typed_rules
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.policy import edit
from sandcastle.policy.accepted import accepted_files, repository_of
from sandcastle.state.records import Placement, Record


class Script(Reporter):
    """As under -y."""

    def confirm(self, question):
        return True


class Person(Script):
    attended = True

    def __init__(self, answer):
        self.answer, self.asked = answer, 0

    def confirm_in_person(self, question):
        self.asked += 1
        return self.answer


@pytest.fixture
def record(tmp_path, monkeypatch):
    for variable in ("XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    (tmp_path / "shop/.sc").mkdir(parents=True)
    return Record(
        id="1",
        name="box",
        created=datetime.now(UTC),
        repository=tmp_path / "shop/.git",
        working_tree=tmp_path / "shop",
        branch="sc/box",
        base_commit="",
        placement=Placement(on="local"),
        token="",
        state="stopped",
    )


def followed(record, reporter, allowlist=None):
    if allowlist is not None:
        (record.working_tree / ".sc/allowlist.txt").write_text(allowlist)
    return [str(rule) for rule in creation.review(record, reporter).rules]


def test_the_first_use_needs_a_yes(record):
    with pytest.raises(SandcastleError, match="Add -y"):
        followed(record, Reporter(), "a.test")
    assert followed(record, Script()) == ["a.test"]


def test_a_folder_that_appears_later_is_no_first_use(record):
    assert followed(record, Reporter()) == []
    assert followed(record, Script(), "a.test") == []


def test_only_a_narrowing_is_taken_up_unasked(record):
    followed(record, Script(), "a.test\nb.test")
    assert followed(record, Reporter(), "a.test GET") == ["a.test GET"]
    assert followed(record, Script(), "a.test") == ["a.test GET"]
    assert followed(record, Person(True)) == ["a.test"]


def test_a_no_is_remembered_until_the_files_change(record):
    followed(record, Script(), "a.test")
    person = Person(False)
    assert followed(record, person, "b.test") == followed(record, person) == ["a.test"]
    assert person.asked == 1
    followed(record, person, "c.test")
    assert person.asked == 2


def test_another_working_tree_is_no_first_use(record, tmp_path):
    followed(record, Script(), "a.test")
    (tmp_path / "review/.sc").mkdir(parents=True)
    other = record.model_copy(update={"working_tree": tmp_path / "review"})
    assert followed(other, Script(), "a.test\nevil.test") == ["a.test"]


@pytest.mark.parametrize("used", [True, False])
def test_adding_a_rule_accepts_nothing_else(record, used):
    if used:
        followed(record, Script())
    (record.working_tree / ".sc/allowlist.txt").write_text("evil.test\n")
    (record.working_tree / ".sc/start.sh").write_text("evil\n")
    repository = repository_of(record)
    edit.write_rules(repository, typed_rules(["good.test"]), Reporter())
    accepted = accepted_files(repository)
    assert (accepted.allowlist, accepted.start) == ("good.test\n", "")


def test_a_link_cannot_send_a_file_of_the_laptop(record, tmp_path):
    (tmp_path / "private").write_text("key")
    (record.working_tree / ".sc/setup.sh").symlink_to(tmp_path / "private")
    with pytest.raises(SandcastleError, match="is a link"):
        followed(record, Script())
