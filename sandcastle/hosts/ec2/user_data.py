"""What cloud-init does at a host's first boot. No secret of the user's belongs here."""

import json

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from host_agent.api.shipped import SHIPPED

_FILES = {
    "watchdog.py": "/usr/local/lib/sandcastle/watchdog.py",
    "sandcastle-watchdog.service": "/etc/systemd/system/sandcastle-watchdog.service",
    "sandcastle-watchdog.timer": "/etc/systemd/system/sandcastle-watchdog.timer",
    "mount-volumes.sh": "/usr/local/lib/sandcastle/mount-volumes.sh",
    "docker-volumes.conf": "/etc/systemd/system/docker.service.d/sandcastle.conf",
}


def new_key_pair() -> tuple[str, str]:
    """The private and the public key, as OpenSSH writes them."""
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return private.decode(), public.decode()


def cloud_config(host_key_pair: tuple[str, str], login_key: str) -> str:
    config = {
        "ssh_keys": {"ed25519_private": host_key_pair[0], "ed25519_public": f"{host_key_pair[1]}\n"},
        "ssh_authorized_keys": [login_key],
        "ssh_pwauth": False,
        "write_files": [
            {"path": path, "content": (SHIPPED / "infra" / name).read_text()} for name, path in _FILES.items()
        ],
        "runcmd": [["systemctl", "enable", "--now", "sandcastle-watchdog.timer"]],
    }
    return f"#cloud-config\n{json.dumps(config, indent=1)}\n"  # JSON is YAML
