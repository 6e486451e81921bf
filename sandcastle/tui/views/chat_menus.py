"""The choice of conversation, and of model."""

from collections.abc import Callable
from functools import partial

from host_agent.api.agent_settings import TITLES
from sandcastle.tui.state.box import Box
from sandcastle.tui.views.dialogs import Choose, Dialog, Enter


def conversations(box: Box) -> Dialog:
    choices = {f"New, with {title}": partial(box.open_chat, agent) for agent, title in TITLES.items()}
    for each in reversed(box.conversations.values()):
        label = f"{each.id}. {TITLES[each.agent]}, {each.activity}: {each.title}"
        choices[label] = partial(box.open_chat, each.agent, each.id)
    return Choose(f"Conversations in {box.name}", choices, cursor=list(TITLES).index(box.chat.agent))


def models(box: Box, show: Callable[[Dialog], object]) -> Dialog:
    chat = box.chat

    def use(model: str) -> None:
        chat.model = model
        box.link.background.changed()

    offered = [
        name for each in box.conversations.values() if each.agent == chat.agent for name in each.models
    ]
    choices: dict[str, Callable[[], object]] = {"The default": partial(use, "")}
    choices |= {name: partial(use, name) for name in offered if name != "default" and len(name) <= 200}
    choices["Another…"] = lambda: show(Enter("The model's name", use))
    return Choose(f"{TITLES[chat.agent]}'s model, from the next message", choices, cursor=0)
