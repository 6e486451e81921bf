"""The colours of the two themes."""

from dataclasses import dataclass

from textual.theme import Theme


@dataclass(frozen=True)
class ColourScheme:
    name: str
    dark: bool
    text: str
    muted: str
    background: str
    surface: str
    panel: str
    accent: str
    blue: str
    good: str
    bad: str
    added: str
    removed: str
    code_theme: str

    def theme(self) -> Theme:
        return Theme(
            name=self.name,
            dark=self.dark,
            primary=self.accent,
            secondary=self.blue,
            accent=self.accent,
            warning=self.accent,
            error=self.bad,
            success=self.good,
            foreground=self.text,
            background=self.background,
            surface=self.surface,
            panel=self.panel,
            variables={
                "muted": self.muted,
                "footer-background": self.surface,
                "footer-description-foreground": self.muted,
                "block-cursor-background": f"{self.accent} 25%",
                "block-cursor-foreground": self.text,
                "block-cursor-text-style": "none",
                "block-cursor-blurred-background": self.panel,
                "scrollbar": self.panel,
                "scrollbar-background": self.surface,
            },
        )


DARK = ColourScheme(
    name="sandcastle-dark",
    dark=True,
    text="#dfdcd4",
    muted="#92908a",
    background="#17181c",
    surface="#1f2127",
    panel="#2e313a",
    accent="#e6b566",
    blue="#7fb4dc",
    good="#8cc684",
    bad="#ee8479",
    added="#1c2f21",
    removed="#3a2022",
    code_theme="github-dark",
)
LIGHT = ColourScheme(
    name="sandcastle-light",
    dark=False,
    text="#2b2a27",
    muted="#6d6a62",
    background="#fcfaf5",
    surface="#f2eee4",
    panel="#e1dbcc",
    accent="#985c00",
    blue="#1c6098",
    good="#25712f",
    bad="#b3302a",
    added="#e0f2de",
    removed="#fbe3df",
    code_theme="friendly",
)


def scheme_of(theme: Theme) -> ColourScheme:
    return DARK if theme.dark else LIGHT
