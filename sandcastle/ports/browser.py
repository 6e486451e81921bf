import os
import sys
import webbrowser

_WINDOWS_OPENER = ["rundll32.exe", "url.dll,FileProtocolHandler", "%s"]


def open_in_browser(url: str) -> bool:
    """False if there is none to open."""
    if sys.platform != "linux" or os.environ.get("BROWSER"):
        return webbrowser.open(url)
    if "WSL_DISTRO_NAME" in os.environ:
        return webbrowser.GenericBrowser(_WINDOWS_OPENER).open(url)
    # With no display, a text browser would take over the terminal.
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")) and webbrowser.open(url)
