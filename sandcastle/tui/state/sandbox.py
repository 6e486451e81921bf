"""All that the TUI knows of one sandbox."""

from collections.abc import Callable
from typing import Any, Literal

from host_agent.api.agent_events import Event
from host_agent.api.agent_settings import TITLES, AgentName
from host_agent.api.agents import (
    Activity,
    ConversationInfo,
    Conversations,
    Events,
    FollowConversation,
    ListConversations,
    WatchConversations,
)
from host_agent.api.approvals import Question, Questions, WatchQuestions
from sandcastle.base.reporter import Reporter
from sandcastle.connect import connection
from sandcastle.state.records import Record
from sandcastle.tui.state.background import Background
from sandcastle.tui.state.changes import Changes
from sandcastle.tui.state.chat import Chat
from sandcastle.tui.state.link import Feed, Link
from sandcastle.tui.state.network_log import Decisions
from sandcastle.tui.state.ports import Ports
from sandcastle.tui.state.terminals import Terminals

type ViewName = Literal["chat", "terminal", "changes", "network", "ports"]
type Alert = Callable[["Box", str, object], None]
"""Takes what happened, and the chat or terminal that shows it, if one does."""

_CHATS_KEPT = 8


class Box:
    def __init__(self, record: Record, background: Background, alert: Alert, agent: AgentName | None) -> None:
        self.link = Link(record, background)
        self.id, self.name = record.id, record.name
        self.status: dict[str, Any] = {"state": "connecting" if record.state == "running" else record.state}
        self.conversations: dict[int, ConversationInfo] = {}
        self.logged_in: list[AgentName] | None = None
        """None until the sandbox has said."""
        self.held: list[Question] = []
        self.view: ViewName = "chat"
        self.unseen = False
        self.chat = Chat(self.link, agent or "claude")
        self.terminals = Terminals(self.link, lambda tab: alert(self, f"{tab.name} rang the bell.", tab))
        self.changes = Changes(self.link)
        self.decisions = Decisions(self.link)
        self.ports = Ports(self.link)
        self._chats = [self.chat]
        self._looked = False
        self._alert = alert
        self._preferred = agent
        background.run(lambda: self.link.keep(self._take_status))
        self._feeds = (
            Feed(self.link, WatchConversations, Conversations, self._take_conversations),
            Feed(self.link, WatchQuestions, Questions, self._take_held),
        )

    @property
    def running(self) -> bool:
        return bool(self.status["state"] == "running")

    @property
    def activity(self) -> Activity | None:
        present = {each.activity for each in self.conversations.values()}
        if self.held or "waiting" in present:
            return "waiting"
        return "working" if "working" in present else "finished" if present else None

    @property
    def conversation(self) -> ConversationInfo | None:
        return self.conversations.get(self.chat.id or 0)

    def open_chat(self, agent: AgentName, conversation: int | None = None) -> None:
        known = (each for each in self._chats if (each.agent, each.id) == (agent, conversation))
        self.chat = next(known, None) or Chat(self.link, agent, conversation)
        self._chats = [each for each in self._chats if each is not self.chat] + [self.chat]
        for old in self._chats[:-_CHATS_KEPT]:
            if not old.in_use:
                self._chats.remove(old)
                old.close()
        self.link.background.changed()

    def _take_status(self, status: dict[str, Any]) -> None:
        if status.get("warning") and not self.status.get("warning"):
            self._alert(self, status["warning"], None)
        if status.get("stopped_for") and self.running:
            self._alert(self, "It has stopped itself.", None)
        self.status = status
        if not self.running:
            self.held = []

    def look_for_question(self) -> None:
        """Once, for a sandbox that was already stopped when the TUI opened."""
        unread = self.logged_in is None and not self._looked
        if unread and self.status["state"] == "stopped" and self.link.record.agent:
            self._looked = True
            self.link.background.run(self._read_question, self._take_question, failed=lambda _: None)

    def _read_question(self) -> tuple[ConversationInfo, list[Event]] | None:
        """Fails if the host is powered off, since a silent reporter does not agree to wake it."""
        with connection.reading(self.link.record, Reporter()) as control:
            known = control.call(ListConversations(), Conversations).conversations
            if not (waiting := [each for each in known if each.asked]):
                return None
            events: list[Event] = []
            for batch in control.stream(FollowConversation(conversation=waiting[-1].id), Events):
                events += batch.events
                if batch.caught_up:
                    break
            return waiting[-1], events

    def _take_question(self, found: tuple[ConversationInfo, list[Event]] | None) -> None:
        if found and self.logged_in is None:
            info, events = found
            self.conversations[info.id] = info
            self.open_chat(info.agent, info.id)
            self.chat.transcript.take(events)
            self.chat.loading = False

    def _take_held(self, reply: Questions) -> None:
        if reply.questions and not self.held:
            self._alert(self, "", None)  # the bar for held requests says the rest
        self.held = reply.questions

    def _take_conversations(self, reply: Conversations) -> None:
        first, before = self.logged_in is None, self.conversations
        self.conversations = {each.id: each for each in reply.conversations}
        self.logged_in = reply.logged_in
        if self.chat.id is None and not self.chat.in_use:
            if reply.conversations and not before:
                self.open_chat(reply.conversations[-1].agent, reply.conversations[-1].id)
            elif first and reply.logged_in and not self._preferred:
                self.open_chat(reply.logged_in[0])
        if first and self.view == "chat" and not (reply.logged_in or reply.conversations or self.chat.in_use):
            self.view = "terminal"
        for now in reply.conversations:
            if now.id in before and before[now.id].activity != now.activity != "working":
                shown_by = self.chat if self.chat.id == now.id else None
                self._alert(self, f"{TITLES[now.agent]} {_news_of(now)}: {now.title}", shown_by)
            if now.cost_usd != (before[now.id].cost_usd if now.id in before else None) and not first:
                self.link.doubt()  # so that the list shows the same cost as the chat

    def close(self) -> None:
        self.link.close()
        self.terminals.close()
        for feed in self._feeds:
            feed.close()
        for chat in self._chats:
            chat.close()


def _news_of(info: ConversationInfo) -> str:
    if info.activity == "waiting":
        return "has a question"
    return {"failed": "has failed", "interrupted": "was interrupted"}.get(info.outcome or "", "has finished")
