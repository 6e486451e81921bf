import pytest

from tests.lab.supplies import RELEASES
from tests.test_upgrade import running_release


@pytest.mark.parametrize("release", RELEASES)
def test_a_sandbox_that_an_older_version_started_is_verified_after_a_restart(laptop, release):
    with running_release(laptop, release):
        laptop.start("box")
    refused = laptop.sc("verify", check=False)
    assert refused.returncode and not refused.stdout
    assert "Run `sc stop`, then `sc start`" in refused.stderr

    laptop.sc("stop")
    laptop.start("box")
    laptop.sc("verify")
