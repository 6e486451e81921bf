import json
import shutil

VALUE = "made-up-value-0123"


def secret_names(laptop, folder):
    return [row["name"] for row in json.loads(laptop.sc("secret", "ls", "--json", cwd=folder).stdout)]


def test_a_moved_repository_keeps_its_sandbox_secrets_policy_and_sessions(laptop):
    laptop.write(".sc/allowlist.txt", "allowed.test\n")
    laptop.sc("secret", "set", "API", "--domain", "allowed.test", stdin=VALUE)
    laptop.start("box")
    laptop.sc("run", "--session", "audit", "--", "sh", "-c", 'echo kept > "$SC_OUTPUT/file"')
    laptop.inside("git commit -qm Precious --allow-empty")
    (laptop.folder / "elsewhere").mkdir()
    laptop.repo = laptop.repo.rename(laptop.folder / "elsewhere/store")

    laptop.sc("pull")
    assert laptop.git("log", "-1", "--format=%s", "sc/box") == "Precious"
    assert (laptop.status()["repo"], laptop.status()["path"]) == ("store", str(laptop.repo))
    assert secret_names(laptop, laptop.repo) == ["API"]
    assert (
        laptop.sc("run", "--session", "audit", "--", "sh", "-c", 'cat "$SC_OUTPUT/file"').stdout == "kept\n"
    )
    laptop.write(".sc/allowlist.txt", "allowed.test\nwider.test\n")
    assert "-y does not accept" in laptop.refused("start", "other", "-dy")


def test_a_copy_or_a_clone_gets_no_secrets_even_once_the_original_is_gone(offline_laptop):
    laptop = offline_laptop
    laptop.sc("secret", "set", "API", "--domain", "allowed.test", stdin=VALUE)
    copy = shutil.copytree(laptop.repo, laptop.folder / "copy")
    laptop.git("clone", "--quiet", laptop.repo, clone := laptop.folder / "clone")
    assert (secret_names(laptop, copy), secret_names(laptop, laptop.repo)) == ([], ["API"])
    moved = laptop.repo.rename(laptop.folder / "moved")
    assert [secret_names(laptop, folder) for folder in (copy, clone, moved)] == [[], [], ["API"]]
