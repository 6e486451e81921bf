"""Creates a new sandbox's shell profile and clone. It gets the user's git name and email."""

import contextlib
import functools
import posixpath
import shlex
from collections.abc import Sequence

from host_agent.api.git import GIT_CONFIG
from host_agent.api.launch import WORKSPACE
from sandcastle.base.reporter import Reporter
from sandcastle.base.text import some
from sandcastle.client.command import CommandFailedError
from sandcastle.client.control import Control
from sandcastle.git import large_files, local_rules, submodules, upload
from sandcastle.hosts.registry import kind_of
from sandcastle.secrets.redaction import Redactor
from sandcastle.state.records import Checkout, Record
from sandcastle.state.repository import as_lines, git, git_answer, is_partial, refs_in, shallow_commits

_DEFAULTS = {"user.name": "sandcastle", "user.email": "agent@sandcastle.invalid"}
_SETTINGS = {"include.path": GIT_CONFIG, "push.default": "current", "push.autoSetupRemote": "true"}
# What `git lfs install` writes. Running that would take nine more git processes.
_SET_UP_LFS = """if command -v git-lfs; then cat >>~/.gitconfig <<END
[filter "lfs"]
\tclean = git-lfs clean -- %f
\tsmudge = git-lfs smudge -- %f
\tprocess = git-lfs filter-process
\trequired = true
END
fi"""
# Installers add themselves to .bashrc, and `sc exec` should find them.
_PROFILE = rb"""[ -z "$PS1" ] || PS1='\u@\h:\w\$ '
[ -n "$BASH_VERSION" ] && [ -f ~/.bashrc ] && . ~/.bashrc
"""


def seed(record: Record, control: Control, reporter: Reporter) -> None:
    redactor = Redactor.for_sandbox(control, reporter)
    redact = functools.partial(redactor.text, place="your git settings")
    identity = {
        key: redact(git_answer(record.working_tree, "config", key) or value)
        for key, value in _DEFAULTS.items()
    }
    commands = [("config", "--global", "--", *setting) for setting in (identity | _SETTINGS).items()]
    script = f"cat >~/.profile\n{_script(commands)}\n{_SET_UP_LFS}"
    has_lfs = bool(control.run("sh", "-ec", script, stdin=_PROFILE))
    for checkout in record.git.checkouts:
        _CloneBuilder(record, control, checkout, reporter).build(has_lfs=has_lfs)
    for checkout in reversed(record.git.checkouts):
        _CloneBuilder(record, control, checkout, reporter).attach_submodules()
    if record.git.checkouts:
        local_rules.install(control, record.git.checkouts, redact)
    redactor.report()


def _script(commands: Sequence[Sequence[str]]) -> str:
    return "\n".join(shlex.join(["git", *command]) for command in commands)


class _CloneBuilder:
    def __init__(self, record: Record, control: Control, checkout: Checkout, reporter: Reporter) -> None:
        self._record = record
        self._control = control
        self._checkout = checkout
        self._reporter = reporter
        self._clone = posixpath.normpath(f"{WORKSPACE}/{checkout.path}")
        self._is_top = checkout.path == "."
        self._is_remote = not kind_of(record.placement.on).is_this_machine

    def _git(self, *commands: Sequence[str], stdin: bytes = b"") -> None:
        """Runs git commands in one call, since each call takes three round trips."""
        self._control.run("sh", "-ec", _script(commands), stdin=stdin, cwd=self._clone)

    def build(self, *, has_lfs: bool) -> None:
        checkout, control = self._checkout, self._control
        self._create()
        files = checkout.uncommitted or checkout.commit
        if not files:
            return
        fetched = self._is_remote and upload.fetch_if_large(control, checkout, self._clone, self._reporter)
        refs = self._refs(fetched=fetched)
        upload.upload(control, checkout, self._clone, [files, *refs.values()], fetched=fetched)
        updates = as_lines(f"update {ref} {target}" for ref, target in refs.items())

        uses_lfs = large_files.are_used(checkout.source, files)
        contents = large_files.pointers(checkout.source, [files], "--no-walk") if uses_lfs else {}
        if uses_lfs and has_lfs:
            self._git(("update-ref", "--stdin"), stdin=updates)
            self._supply_large_files(files, list(contents))
            self._git(*self._checkout_commands())
        else:
            self._git(("update-ref", "--stdin"), *self._checkout_commands(), stdin=updates)
        if stubs := large_files.missing_inside(control, self._clone, contents) if contents else []:
            names = sorted(posixpath.normpath(f"{checkout.path}/{contents[each]}") for each in stubs)
            remedy = (
                "Run `git lfs pull` inside once it can reach them" if has_lfs else "The host lacks git-lfs"
            )
            self._reporter.note(f"These LFS files are only pointers: {some(names)}. {remedy}.")

    def _create(self) -> None:
        checkout, origin = self._checkout, self._record.git
        branch = self._record.branch if self._is_top else "main"
        object_format = git(checkout.source, "rev-parse", "--show-object-format")
        commands = [
            ("init", "--quiet", f"--initial-branch={branch}", f"--object-format={object_format}", self._clone)
        ]
        settings: list[tuple[str, ...]] = [
            ("remote", "add", "--", name, address) for name, address in checkout.remotes.items()
        ]
        if self._is_top and (remote := origin.push_remote):
            settings += [("config", "--", "remote.pushDefault", remote)] if remote != "origin" else []
            if origin.push_address and origin.push_address != checkout.remotes[remote]:
                settings += [("config", "--", f"remote.{remote}.pushurl", origin.push_address)]
        if is_partial(checkout.source):
            settings += [("config", "--", f"remote.{name}.promisor", "true") for name in checkout.remotes]
        self._control.run(
            "sh", "-ec", _script([*commands, *(("-C", self._clone, *each) for each in settings)])
        )

    def _refs(self, *, fetched: bool) -> dict[str, str]:
        checkout = self._checkout
        refs = upload.refs_to_send(checkout, self._record.branch)
        if not fetched or shallow_commits(checkout.source):
            return refs
        newer_inside = f"refs/remotes/{upload.github_remote(checkout)}/"
        return {ref: target for ref, target in refs.items() if not ref.startswith(newer_inside)}

    def _supply_large_files(self, files: str, contents: list[str]) -> None:
        source = self._checkout.source
        self._git(("lfs", "update"))
        if self._is_remote and (remote := upload.github_remote(self._checkout)):
            with contextlib.suppress(CommandFailedError):  # what it could not fetch is sent below
                self._git(("lfs", "fetch", remote, files))
        unpushed = large_files.pointers(source, [files], "--not", "--remotes")  # a push must bring these
        large_files.send(self._control, source, self._clone, {*contents, *unpushed})

    def _checkout_commands(self) -> list[tuple[str, ...]]:
        checkout, origin, branch = self._checkout, self._record.git, self._record.branch
        lenient = ("-c", "lfs.skipDownloadErrors=true")
        commands: list[tuple[str, ...]] = []
        if checkout.commit:
            # Forced, since the repository around it may have checked out the same files.
            move = ("reset", "--hard") if self._is_top else ("checkout", "--force", "--detach")
            commands += [(*lenient, *move, "--quiet", checkout.commit)]
        if checkout.uncommitted:
            commands += [(*lenient, "read-tree", "--reset", "-u", checkout.uncommitted), ("reset", "--quiet")]
        if self._is_top and (remote := origin.push_remote):
            tracking = f"refs/remotes/{remote}"
            if default := upload.default_branch(checkout.source, remote):
                commands += [("symbolic-ref", f"{tracking}/HEAD", f"{tracking}/{default}")]
            if origin.continues and refs_in(checkout.source, f"{tracking}/{branch}"):
                commands += [("config", f"branch.{branch}.remote", remote)]
                commands += [("config", f"branch.{branch}.merge", f"refs/heads/{branch}")]
        return commands

    def attach_submodules(self) -> None:
        checkout, origin = self._checkout, self._record.git
        files = checkout.uncommitted or checkout.commit
        address = checkout.remotes.get((origin.push_remote or "") if self._is_top else "origin")
        supplied = {each.path for each in origin.checkouts}
        for submodule in submodules.submodules_of(checkout.source, files, address) if files else ():
            path = posixpath.normpath(f"{checkout.path}/{submodule.path}")
            url = submodule.address
            settings = ({"url": url} if url else {}) | ({"active": "true"} if path in supplied else {})
            naming = [("config", f"submodule.{submodule.name}.{key}", settings[key]) for key in settings]
            action = ("absorbgitdirs",) if path in supplied else ("update", "--init", "--recursive")
            try:
                self._git(*naming, ("submodule", "--quiet", *action, "--", submodule.path))
            except CommandFailedError as error:
                if path not in supplied:
                    cause = next((line for line in str(error).splitlines() if "sandcastle " in line), "")
                    self._reporter.note(
                        f"The submodule {path} is empty, since {url or 'it'} could not be fetched. "
                        + (
                            cause.rpartition("remote: ")[2]
                            or "Check it out here, and the next sandbox will have it."
                        )
                    )
