import os
import sys
import webbrowser


def open_in_browser(url: str) -> bool:
    """False if there is none to open."""
    if sys.platform == "linux" and not any(
        os.environ.get(name) for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    ):
        # Otherwise a text browser would take over the terminal. WSL can ask Windows.
        return "WSL_DISTRO_NAME" in os.environ and webbrowser.BackgroundBrowser("explorer.exe").open(url)
    return webbrowser.open(url)
