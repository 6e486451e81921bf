import tempfile

import pytest

from sandcastle.base.errors import SandcastleError
from sandcastle.client import daemon


def test_a_daemon_that_dies_while_starting_is_a_plain_error(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(daemon, "python_module", lambda name: (["/bin/sh", "-c", "kill -KILL $$"], {}))
    with pytest.raises(SandcastleError, match=r"did not start\. See .*daemon\.log"):
        daemon.route()
