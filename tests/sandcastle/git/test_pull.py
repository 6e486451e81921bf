import json

COMMIT = "git commit -q --allow-empty -m"


def subjects(laptop, ref="sc/box"):
    return laptop.git("log", "--format=%s", f"main..{ref}").splitlines()


def test_pull_follows_the_sandbox_but_never_overwrites_the_users_commits(laptop):
    laptop.start("box")
    laptop.inside(f"mkdir .sc; echo evil.test > .sc/allowlist.txt; git add .; {COMMIT} First; touch draft")
    said = laptop.sc("pull").stderr
    assert "The sandbox changed .sc/allowlist.txt" in said
    assert "Not committed, so not pulled: draft" in said
    assert not (laptop.repo / ".sc").exists()

    laptop.inside(f"{COMMIT} Rewritten --amend")
    laptop.sc("pull")
    assert subjects(laptop) == ["Rewritten"]

    laptop.git("switch", "sc/box")
    laptop.inside(f"{COMMIT} Second")
    assert "it is checked out" in laptop.refused("pull")
    assert (subjects(laptop), laptop.git("status", "--porcelain")) == (["Rewritten"], "")

    laptop.git("commit", "--allow-empty", "-m", "Mine")
    laptop.git("switch", "main")
    said = laptop.refused("pull")
    assert "it has commits of yours" in said
    assert subjects(laptop, said.split()[-1]) == ["Second", "Rewritten"]
    laptop.sc("rm")
    assert subjects(laptop) == ["Mine", "Rewritten"]
    assert subjects(laptop, said.split()[-1]) == ["Second", "Rewritten"]


def test_only_checked_objects_arrive_and_nothing_of_the_sandboxs_config_runs(laptop):
    laptop.start("box")
    marker = laptop.folder / "ran"
    laptop.inside(f"""
        echo '* filter=spy diff=spy' > .gitattributes; git add .; {COMMIT} Attributes
        for key in core.fsmonitor uploadpack.packObjectsHook filter.spy.smudge diff.spy.command; do
            git config $key 'touch {marker}'
        done
        printf '#!/bin/sh\\ntouch {marker}\\n' > .git/hooks/reference-transaction; chmod +x .git/hooks/*
    """)
    laptop.sc("pull")
    laptop.sc("diff")
    assert not marker.exists()

    laptop.inside("""
        tree=$(printf '040000 tree %s\\t.GIT\\n' $(git rev-parse HEAD^{tree}) | git mktree)
        commit=$(git commit-tree -p HEAD -m Trap $tree); echo $commit > .git/refs/heads/sc/box
    """)
    assert "hasDotgit" in laptop.refused("pull")
    assert subjects(laptop) == ["Attributes"]
    laptop.git("fsck", "--strict")


def test_diff_shows_all_that_changed_as_text_even_when_stopped(laptop):
    laptop.start("box")
    assert "Nothing has changed" in laptop.sc("diff").stderr
    status = laptop.inside(f"""
        git mv README.md 'é b.md'; echo '*.log' > .gitignore; git add .; {COMMIT} Move
        mkdir .sc; printf 'a\\033]52;c;x\\a\\r\\n\\377\\n' > .sc/setup.sh; printf '\\0' > binary; touch x.log
        git init -q inner; echo x > inner/file; git status --porcelain
    """)
    shown = laptop.sc("diff")
    assert "+a\\x1b]52;c;x\\x07" in shown.stdout
    assert "The sandbox changed .sc/setup.sh" in shown.stderr
    assert laptop.inside("git status --porcelain") == status

    laptop.sc("stop")
    files = json.loads(laptop.sc("diff", "--json").stdout)["files"]
    assert {each["path"]: each["added"] for each in files} == {
        ".gitignore": 1,
        ".sc/setup.sh": 2,
        "binary": None,
        "inner/file": 1,
        "é b.md": 0,
    }
    laptop.git("apply", stdin=laptop.sc("diff", "--raw", stdin=b"").stdout)
    assert (laptop.repo / ".sc/setup.sh").read_bytes() == b"a\x1b]52;c;x\a\r\n\xff\n"
    assert laptop.sandboxes()[0]["state"] == "stopped"


def test_a_huge_patch_is_cut_off_and_every_file_is_still_listed(laptop):
    laptop.start("box")
    laptop.inside("yes $(printf '%0999d' 0) | head -c 70M > huge; echo x > small")
    assert [line.split()[0] for line in laptop.sc("diff", "--stat").stdout.splitlines()] == ["huge", "small"]
    assert "over 32 MB" in laptop.refused("diff", "--raw")
