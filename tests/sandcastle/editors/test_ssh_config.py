import pytest

from sandcastle.base.errors import SandcastleError
from sandcastle.editors import ssh_config


@pytest.fixture
def config(tmp_path, monkeypatch):
    """The user's, with one sandbox's entry waiting to be included."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    (entry := ssh_config.entries_folder() / "0123456789ab").mkdir()
    (entry / "config").write_text("Host box.shop.sc.internal\nUser agent\nForwardAgent no\nForwardX11 no\n")
    (tmp_path / ".ssh").mkdir()
    return tmp_path / ".ssh/config"


@pytest.mark.parametrize(
    "own",
    [b"", b"Host *\n  ForwardAgent yes", b"User me\r\n\r\nHost a\r\n", b"# caf\xe9\nMatch all\nUser me\n"],
)
def test_the_users_own_lines_stay_as_they_were(config, tmp_path, own):
    (dotfile := tmp_path / "dotfile").write_bytes(own)
    dotfile.chmod(0o644)
    config.symlink_to(dotfile)
    ssh_config.update_include()
    ssh_config.update_include()
    assert dotfile.read_bytes().count(b"Include") == 1
    ssh_config.check_nothing_is_forwarded("box.shop.sc.internal")
    (ssh_config.entries_folder() / "0123456789ab/config").unlink()
    ssh_config.update_include()
    assert (config.is_symlink(), dotfile.read_bytes(), dotfile.stat().st_mode & 0o777) == (True, own, 0o644)


@pytest.mark.parametrize(
    ("above", "message"),
    [
        (b"ForwardAgent yes\n", "above every Host"),
        (b"Host other\n", "above every Host"),
        (b"RemoteForward 9 localhost:9\n", "RemoteForward for every host"),
        (b"SendEnv LANG LC_* GH_*\nSetEnv TERM=xterm API_KEY=made-up\n", r"sandbox GH_\*, API_KEY\. "),
        (b"Nonsense yes\n", "Bad configuration option"),
    ],
)
def test_a_config_that_overrules_the_entry_is_refused(config, above, message):
    ssh_config.update_include()
    config.write_bytes(above + config.read_bytes())
    with pytest.raises(SandcastleError, match=message):
        ssh_config.check_nothing_is_forwarded("box.shop.sc.internal")


@pytest.mark.parametrize("folder", ["100% mine", "%h", "${HOME}", "[a]", "a\\b", 'a"b'])
def test_no_character_of_the_state_folder_means_anything_to_ssh(config, tmp_path, monkeypatch, folder):
    entries = ssh_config.entries_folder()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / folder))
    entries.replace(ssh_config.entries_folder())
    ssh_config.update_include()
    ssh_config.check_nothing_is_forwarded("box.shop.sc.internal")
    assert b"%" not in config.read_bytes()  # which an older ssh would not have minded
