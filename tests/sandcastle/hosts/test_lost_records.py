import json

import pytest

WORK = "git commit -qm Precious --allow-empty; echo draft > notes.txt"


def files_of(laptop, name):
    """Its record, and that record's backup."""
    [record] = [each for each in laptop.records() if each["name"] == name]
    state = laptop.home / ".local/state/sandcastle"
    return state / f"sandboxes/{record['id']}.json", state / f"history/{record['id']}/record.json"


def names(laptop):
    return [each["name"] for each in laptop.sandboxes()]


def test_with_its_backup_a_damaged_or_missing_record_loses_nothing(laptop):
    laptop.write(".sc/allowlist.txt", "allowed.test\n")
    laptop.start("box")
    laptop.sc("deny", "--only", "allowed.test")
    record, _ = files_of(laptop, "box")
    for cache in (*record.parents[1].glob("history/*/s*.json"), record.parents[1] / "router.json", record):
        cache.write_text('{"format": 1, "id')
    laptop.inside(WORK)
    assert laptop.status()["state"] == "running"

    record.unlink()
    assert "Lost sandbox box (shop)" in laptop.sc("ls").stdout
    assert "`sc gc` restores it" in laptop.refused("pull")
    assert "box: its record is missing" in laptop.refused("deny", "other.test")
    assert [each["kind"] for each in json.loads(laptop.sc("gc", "--json").stdout)] == ["lost sandbox"]
    laptop.sc("gc", "-y")
    assert "denied by" in laptop.inside("curl -s https://allowed.test")
    assert "denied by" in laptop.inside("curl -s https://other.test"), "it catches up with the policy"
    laptop.sc("rm", "box")
    assert laptop.sc("ls").stdout == ""


@pytest.mark.parametrize("damage", [lambda file: file.write_text(""), lambda file: file.unlink()])
def test_with_no_backup_the_others_go_on_and_its_work_is_rescued(laptop, damage):
    laptop.start("box")
    laptop.inside(WORK)
    record, backup = files_of(laptop, "box")
    backup.unlink()
    damage(record)
    laptop.start("other")
    assert names(laptop) == ["other"]
    assert laptop.inside("echo fine") == "fine\n"

    assert "-y restores" in laptop.sc("gc").stderr
    laptop.sc("gc", "-y")
    assert laptop.status("box")["state"] == "stopped"
    assert "cannot resume" in laptop.refused("start", "box", "-dy")
    laptop.sc("rm", "box", "-y")
    assert laptop.git("log", "-1", "--format=%s", "sc/box") == "Precious"
    [ref] = laptop.git("for-each-ref", "--format=%(refname)", "refs/sandcastle/*/uncommitted").split()
    assert laptop.git("show", f"{ref}:notes.txt") == "draft"


def test_one_that_may_be_another_machines_is_listed_and_left_running(laptop):
    laptop.start("box")
    record, backup = files_of(laptop, "box")
    kept = record.read_text()
    for file in (record, backup, backup.with_name("sandbox.json")):
        file.unlink()
    assert "left alone" in laptop.sc("gc", "--force").stderr
    record.write_text(kept)
    assert laptop.status()["state"] == "running"


def test_a_newer_releases_record_is_named_and_never_replaced(laptop):
    laptop.start("box")
    record, _ = files_of(laptop, "box")
    newer = json.dumps(json.loads(record.read_text()) | {"format": 2})
    record.write_text(newer)
    assert "newer sandcastle" in laptop.sc("ls").stderr
    laptop.sc("gc", "-y")
    assert record.read_text() == newer
