"""The VS Code login, which all sandboxes share, and the rules and secret that a tunnel needs."""

from pathlib import Path

from pydantic import Field

from host_agent.api.editors import TUNNEL_SECRET, Tunnel
from host_agent.api.settings import RuleLine, Secret
from host_agent.util.files import private_folder
from sandcastle.base import storage
from sandcastle.base.paths import config_folder

_SERVER_DOWNLOADS = ("update.code.visualstudio.com", "vscode.download.prss.microsoft.com")


class Login(storage.Stored):
    """The file exists once the user has accepted the licence."""

    token: str | None = Field(default=None, repr=False)


def login_file() -> Path:
    return config_folder() / "vscode-login.json"


def load_login() -> Login | None:
    return storage.load(Login, login_file()) if login_file().exists() else None


def save_login(login: Login) -> None:
    private_folder(config_folder())
    storage.save(login, login_file())


def tunnel_rules(tunnel: Tunnel | None) -> list[RuleLine]:
    if not tunnel:
        return []
    texts = [f"={tunnel.api_domain}", f"={tunnel.relay_domain}"]
    texts += [f"={domain} GET,HEAD" for domain in _SERVER_DOWNLOADS]
    return [RuleLine(text=text, source="the VS Code tunnel") for text in texts]


def tunnel_secrets(tunnel: Tunnel | None) -> list[Secret]:
    if not tunnel or not (login := load_login()) or not login.token:
        return []
    return [Secret(name=TUNNEL_SECRET, value=login.token, domains=[tunnel.api_domain])]
