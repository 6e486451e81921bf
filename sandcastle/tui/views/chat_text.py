"""The chat's menus, and the text around its transcript."""

from collections.abc import Callable
from functools import partial

from host_agent.api.agent_events import AgentQuestion
from host_agent.api.agent_settings import TITLES
from sandcastle.tui.drawing.lines import one_line, plain
from sandcastle.tui.state.chat import Chat
from sandcastle.tui.state.sandbox import Box
from sandcastle.tui.views.dialogs import Choose, Dialog, Enter

type Parts = list[str | tuple[str, str]]

_QUEUED_SHOWN = 3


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


def _lacks_key(box: Box) -> bool:
    return box.running and box.logged_in is not None and box.chat.agent not in box.logged_in


def welcome(box: Box) -> Parts:
    chat, title = box.chat, TITLES[box.chat.agent]
    if (chat.transcript.entries or chat.busy) and not chat.loading:
        return []
    if not box.running or box.logged_in is None:
        return [("Its conversations appear once it is running.", "$muted")]
    if chat.loading:
        return [("Loading…", "$muted")]
    if _lacks_key(box):
        return [
            (f"{title} has no key yet.\n\n", "bold"),
            "In another terminal, run ",
            (f"sc login {chat.agent}", "bold $accent"),
            ". The agent can then use the key, and cannot read it.",
        ]
    return [
        (f"Give {title} a task.\n\n", "bold"),
        f"It works on {one_line(box.link.record.branch)}, and carries on if you close this window.",
    ]


def status(box: Box) -> Parts:
    chat, info = box.chat, box.conversation
    if _lacks_key(box):
        return [(f"{TITLES[chat.agent]} has no key. Run: sc login {chat.agent}", "bold $error")]
    chosen = chat.model if chat.model is not None else info.model if info else None
    model = chosen or (chat.transcript.model if chat.model is None else None) or "default model"
    facts = [TITLES[chat.agent], f"{one_line(model, 40)} (^l)"]
    if info and (tokens := info.input_tokens + info.output_tokens):
        facts.append(f"{tokens / 1e6:.1f}M tokens" if tokens >= 1e6 else f"{tokens / 1e3:.1f}k tokens")
    if info and info.cost_usd:
        facts.append(f"${round(info.cost_usd, 4):.2f}")  # rounded as `Sandbox.status` is
    if chat.question and box.status["state"] == "stopped":
        doing = "Waiting for you. Start the sandbox to answer"
    elif chat.question:
        doing = "Waiting for you"
    else:
        doing = chat.doing or ("Working" if chat.busy and box.running else "")
    return [(f"● {doing}  " if doing else "", "bold $accent"), (" · ".join(facts), "$muted")]


def queued(chat: Chat) -> Parts:
    waiting = list(chat.transcript.queued.values())
    heading = "Sending…" if chat.on_its_way else f"{len(waiting)} queued · ↑ takes the last back"
    if not (waiting := waiting + chat.on_its_way):
        return []
    if chat.question:  # which needs the room, and has the arrow keys
        return [(f"{len(waiting)} queued", "$muted")]
    return [(heading, "$muted"), *(f"\n> {one_line(text)}" for text in waiting[-_QUEUED_SHOWN:])]


def asking(question: AgentQuestion) -> Parts:
    """With the whole of each option that the list below it cuts short."""
    numbered = enumerate(question.options, 1)
    long = [f"\n{n}. {plain(each)}" for n, each in numbered if one_line(each) != plain(each.strip())]
    return [("? ", "bold $secondary"), (plain(question.text), "bold"), *long]


def how_to_answer(question: AgentQuestion) -> str:
    if not question.options:
        return "Type your answer"
    if question.kind != "question":
        return "Pick with ↑↓ and Enter, or type what to change"
    return (
        "Type numbers, as in 1,3, or your own answer"
        if question.several
        else "Pick with ↑↓ and Enter, or type an answer"
    )
