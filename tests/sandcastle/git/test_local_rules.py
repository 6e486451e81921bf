import shlex

import pytest

from sandcastle.git.inside.missing_filter import stores_files


@pytest.mark.parametrize(
    ("command", "stores"),
    [
        ("git add -A", True),
        ("git -C status -c a=b --no-pager add x", True),
        ("/usr/lib/git-core/git-stash", True),
        ("git commit -qam Fix", True),
        ("git commit -m Fix vault/x", True),
        ("git commit --all --message=Fix", True),
        ("git commit -qm add --amend --author 'A <a@b>' -F file", False),
        ("git commit -mall", False),
        ("git update-index -q --refresh", False),
        ("git -C add status", False),
        ("git checkout -- vault/x", False),
    ],
)
def test_which_commands_store_a_file(command, stores):
    assert stores_files(shlex.split(command)) is stores


def add_submodule(laptop, library):
    laptop.git("-c", "protocol.file.allow=always", "submodule", "add", library("lib"), "lib")
    laptop.git("commit", "-m", "Library")


@pytest.mark.parametrize("machine", ["laptop", pytest.param("docker_laptop", marks=pytest.mark.root)])
def test_a_path_with_a_missing_filter_cannot_be_added_and_all_else_works(laptop, library, machine, request):
    request.getfixturevalue(machine)  # the image has a newer git than some hosts
    add_submodule(laptop, library)
    laptop.git("config", "filter.git-crypt.clean", "tr a-z n-za-m")
    laptop.git("config", "filter.git-crypt.smudge", "tr a-z n-za-m")
    laptop.commit(".gitattributes", "vault/** filter=git-crypt\n*.enc filter=my.own\n")
    laptop.commit("vault/old", "plain\n")
    laptop.write("vault/carried", "plain\n")
    laptop.write(".git/info/attributes", "*.info filter=from-info\n")
    laptop.write(".git/modules/lib/info/attributes", "*.inner filter=from-submodule\n")
    (laptop.home / "attributes").write_text("[attr]hidden filter=from-global\n*.global hidden\n")
    laptop.git("config", "--global", "core.attributesFile", "~/attributes")
    laptop.start("box", "--dirty")

    said = laptop.inside("""
        export XDG_CONFIG_HOME=/tmp/elsewhere
        cat vault/old vault/carried; touch vault/old; git add -A; git commit -qm Carried
        for file in "vault/it's new" a.enc a.info a.global lib/a.inner; do
            echo plain >"$file"
            git -C "$(dirname "$file")" add "$(basename "$file")" 2>&1 | grep -o 'sandcastle: .*lacks'
        done
        # Another size: with the same size and second, git runs the filter for any add, which is then refused.
        echo PLAIN text >vault/old
        for command in 'add -A' 'commit -am All' 'commit -m One vault/old' stash; do
            if git $command >/dev/null 2>&1; then echo "$command worked"; fi
        done
        echo more >>README.md; git add README.md; git commit -qm Unrelated; git switch -qc other
        git status --porcelain vault/old; git diff --name-only vault
        git cat-file --batch-all-objects --batch | grep -aci '^plain' || true
    """)
    refusals = {
        "vault/it's new": "git-crypt",
        "a.enc": "my.own",
        "a.info": "from-info",
        "a.global": "from-global",
        "a.inner": "from-submodule",
    }
    assert said.splitlines() == [
        *("cynva", "cynva"),
        *(
            f"sandcastle: {path} must pass through the git filter `{name}`, which this sandbox lacks"
            for path, name in refusals.items()
        ),
        *(" M vault/old", "vault/old", "0"),
    ]
    assert "+PLAIN" in laptop.sc("diff").stdout
    installed = """
        git checkout -q vault/old; cat vault/old
        git config --global filter.my.own.clean rev; git add a.enc; git show :a.enc
    """
    assert laptop.inside(installed) == "cynva\nnialp\n"
    laptop.sc("rm", "-y")
    assert laptop.sandboxes() == []


@pytest.mark.parametrize("configured", [False, True])
def test_what_git_ignores_on_the_laptop_is_ignored_inside(laptop, library, configured):
    add_submodule(laptop, library)
    file = laptop.home / ("ignored files" if configured else ".config/git/ignore")
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(b".env.local\r\nnode_modules/\ncaf\xe9")
    laptop.write(".git/info/exclude", "/scratch\n")
    laptop.write(".git/modules/lib/info/exclude", "inner-only\n")
    if configured:
        laptop.git("config", "--global", "core.excludesFile", "~/ignored files")
        (laptop.home / "other").write_text("*.tmp\n")
        laptop.git("config", "core.excludesFile", "~/other", cwd=laptop.repo / "lib")
    laptop.start("box")
    script = """for folder in . lib; do (
        cd $folder; mkdir node_modules; touch .env.local node_modules/x scratch inner-only a.tmp $'caf\\xe9'
        git add -A; git diff --cached --name-only; echo
    ) done"""

    inside = laptop.inside(script)

    assert inside.startswith("a.tmp\ninner-only\n\n")
    assert inside == laptop.run("bash", "-ec", script).stdout
