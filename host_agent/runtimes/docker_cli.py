import subprocess

from host_agent.errors import HostError


def docker(*arguments: str, timeout: float | None = 120) -> str:
    """Run the Docker client, which knows the user's contexts and registry logins."""
    try:
        result = subprocess.run(
            ["docker", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
    except FileNotFoundError:
        raise HostError("Docker is not installed on the host.") from None
    except subprocess.TimeoutExpired:
        raise HostError(f"`docker {arguments[0]}` did not answer in {timeout} s.") from None
    if result.returncode:
        last_lines = (result.stdout + result.stderr).strip().splitlines()[-12:]
        raise HostError(f"`docker {arguments[0]}` failed: " + "\n".join(last_lines))
    return (result.stdout + result.stderr if arguments[0] == "logs" else result.stdout).strip()
