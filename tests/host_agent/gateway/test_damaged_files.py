"""The gateway's own files heal, and nothing gets through meanwhile."""

import os
from pathlib import Path

from host_agent.gateway.authority import Authority
from tests.lab.agents import crash_host_agent
from tests.lab.fence import TOKEN, Fence


def test_an_authority_is_kept_while_sound_and_replaced_when_damaged(tmp_path):
    file, other = tmp_path / "authority.pem", tmp_path / "other.pem"
    first = Authority(file, "0").certificate
    assert Authority(file, "0").certificate == first
    Authority(other, "0")
    key, begin, _ = file.read_bytes().partition(b"-----BEGIN CERT")
    for damaged in (b"", b"\0" * 900, key, key + begin + other.read_bytes().partition(begin)[2]):
        file.write_bytes(damaged)
        healed = Authority(file, "0")
        healed.certificate_for("a.test").verify_directly_issued_by(healed.certificate)
        assert healed.certificate != first


def test_a_sandbox_starts_and_works_after_its_files_were_damaged(laptop, world):
    laptop.write(".sc/allowlist.txt", "a.test\n")
    laptop.sc("secret", "set", "TOKEN", "--domain", "a.test", stdin=TOKEN)
    laptop.start("box")
    request = 'curl -sS -H "X-Key: $TOKEN" https://a.test/'
    folder = Fence(laptop).folder
    laptop.sc("stop", "box")
    (folder / "authority.pem").write_text("")
    laptop.start("box")
    laptop.inside(request)
    assert world.requests.pop().headers["x-key"] == TOKEN

    fence, volatile = Fence(laptop), Path(f"/dev/shm/sandcastle-{os.getuid()}/{folder.name}")
    for name in ("settings.json", "secrets.json"):
        (volatile / name).write_text("")
        (volatile / "issued-tokens.json").write_text("{")
        crash_host_agent(laptop)
        assert "sandcastle refused" in fence.run(request) and not world.requests
        assert f"{volatile / name} is damaged" in str(fence.reasons())
        laptop.inside(request)
        assert world.requests.pop().headers["x-key"] == TOKEN
