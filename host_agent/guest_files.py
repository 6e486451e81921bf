"""What a sandbox finds at /run/sandcastle and in its environment, under any runtime."""

from host_agent import seccomp
from host_agent.api.files import write_atomically
from host_agent.api.launch import HOME, Launch
from host_agent.api.shipped import SHIPPED
from host_agent.layout import GATEWAY_ADDRESS, Layout


def publish(layout: Layout, launch: Launch) -> None:
    files = {name: (SHIPPED / "container" / name).read_text() for name in ("guest.py", "profile.sh")}
    files["resolv.conf"] = f"nameserver {GATEWAY_ADDRESS}\n"
    files["hosts"] = f"127.0.0.1 localhost {launch.name}\n::1 localhost\n"
    for name, content in files.items():
        write_atomically(layout.public / name, content, 0o644)
    write_atomically(layout.public / "seccomp.bpf", seccomp.program(), 0o644)


def variables(launch: Launch) -> dict[str, str]:
    return {
        "HOME": HOME,
        "USER": "agent",
        "LOGNAME": "agent",
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "SC_SANDBOX": launch.name,
    }
