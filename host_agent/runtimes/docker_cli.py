import subprocess
from collections.abc import Callable

from host_agent.errors import HostError


def docker(
    *arguments: str, timeout: float | None = 120, meanwhile: Callable[[], object] = lambda: None
) -> str:
    """Run the Docker client, which knows the user's contexts and registry logins."""
    pipe = subprocess.PIPE
    try:
        client = subprocess.Popen(
            ["docker", *arguments], stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, errors="replace"
        )
    except FileNotFoundError:
        raise HostError("Docker is not installed on the host.") from None
    with client:
        try:
            meanwhile()
            output, errors = client.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise HostError(f"`docker {arguments[0]}` did not answer in {timeout} s.") from None
        finally:
            client.kill()
    if client.returncode:
        last_lines = (output + errors).strip().splitlines()[-12:]
        raise HostError(f"`docker {arguments[0]}` failed: " + "\n".join(last_lines))
    return (output + errors if arguments[0] == "logs" else output).strip()
