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
from sandcastle.connect import connect_
from sandcastle.state.records import Record
from sandcastle.tui.state.background import Background
from sandcastle.tui.state.chat import Chat
from sandcastle.tui.state.connection import Connection, Subscription
from sandcastle.tui.state.network_log import NetworkLog
from sandcastle.tui.state.polling import Changes, Ports
from sandcastle.tui.state.terminals import Terminals

type ViewName = Literal["chat", "terminal", "changes", "network", "ports"]
type Alert = Callable[["SandboxState", str, object], None]
"""Takes what happened, and the chat or terminal that shows it, if one does."""

_CHATS_KEPT = 8


class SandboxState:
    def __init__(self, record: Record, background: Background, alert: Alert, agent: AgentName | None) -> None:
        self.connection = Connection(record, background)
        self.id, self.name = record.id, record.name
        self.status: dict[str, Any] = {"state": "connecting" if record.state == "running" else record.state}
        self.conversations: dict[int, ConversationInfo] = {}
        self.logged_in: list[AgentName] | None = None
        """None until the sandbox has said."""
        self.approvals: list[Question] = []
        self.view: ViewName = "chat"
        self.unseen = False
        self.chat = Chat(self.connection, agent or "claude")
        self.terminals = Terminals(
            self.connection, lambda tab: alert(self, f"{tab.name} rang the bell.", tab)
        )
        self.changes = Changes(self.connection)
        self.network_log = NetworkLog(self.connection)
        self.ports = Ports(self.connection)
        self._chats = [self.chat]
        self._question_requested = False
        self._alert = alert
        self._preferred = agent
        background.run(lambda: self.connection.keep(self._on_status))
        self._subscriptions = (
            Subscription(self.connection, WatchConversations, Conversations, self._on_conversations),
            Subscription(self.connection, WatchQuestions, Questions, self._on_approvals),
        )

    @property
    def running(self) -> bool:
        return bool(self.status["state"] == "running")

    @property
    def activity(self) -> Activity | None:
        present = {each.activity for each in self.conversations.values()}
        if self.approvals or "waiting" in present:
            return "waiting"
        return "working" if "working" in present else "finished" if present else None

    @property
    def conversation(self) -> ConversationInfo | None:
        return self.conversations.get(self.chat.id or 0)

    def open_chat(self, agent: AgentName, conversation: int | None = None) -> None:
        known = (each for each in self._chats if (each.agent, each.id) == (agent, conversation))
        self.chat = next(known, None) or Chat(self.connection, agent, conversation)
        self._chats = [each for each in self._chats if each is not self.chat] + [self.chat]
        for old in self._chats[:-_CHATS_KEPT]:
            if not old.in_use:
                self._chats.remove(old)
                old.close()
        self.connection.background.changed()

    def _on_status(self, status: dict[str, Any]) -> None:
        if status.get("warning") and not self.status.get("warning"):
            self._alert(self, status["warning"], None)
        if status.get("stopped_for") and self.running:
            self._alert(self, "It has stopped itself.", None)
        self.status = status
        if not self.running:
            self.approvals = []

    def load_pending_question(self) -> None:
        """Once, for a sandbox that was already stopped when the TUI opened."""
        unread = self.logged_in is None and not self._question_requested
        if unread and self.status["state"] == "stopped" and self.connection.record.agent:
            self._question_requested = True
            self.connection.background.run(
                self._read_pending_question, self._on_pending_question, failed=lambda _: None
            )

    def _read_pending_question(self) -> tuple[ConversationInfo, list[Event]] | None:
        """Fails if the host is powered off, since a silent reporter does not agree to wake it."""
        with connect_.reading(self.connection.record, Reporter()) as control:
            known = control.call(ListConversations(), Conversations).conversations
            if not (waiting := [each for each in known if each.asked]):
                return None
            events: list[Event] = []
            for batch in control.stream(FollowConversation(conversation=waiting[-1].id), Events):
                events += batch.events
                if batch.caught_up:
                    break
            return waiting[-1], events

    def _on_pending_question(self, found: tuple[ConversationInfo, list[Event]] | None) -> None:
        if found and self.logged_in is None:
            info, events = found
            self.conversations[info.id] = info
            self.open_chat(info.agent, info.id)
            self.chat.transcript.apply(events)
            self.chat.loading = False

    def _on_approvals(self, reply: Questions) -> None:
        if reply.questions and not self.approvals:
            self._alert(self, "", None)  # the bar for held requests says the rest
        self.approvals = reply.questions

    def _on_conversations(self, reply: Conversations) -> None:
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
                self._alert(self, f"{TITLES[now.agent]} {_describe_activity(now)}: {now.title}", shown_by)
            if now.cost_usd != (before[now.id].cost_usd if now.id in before else None) and not first:
                self.connection.refresh_status()  # so that the list shows the same cost as the chat

    def close(self) -> None:
        self.connection.close()
        self.terminals.close()
        for feed in self._subscriptions:
            feed.close()
        for chat in self._chats:
            chat.close()


def _describe_activity(info: ConversationInfo) -> str:
    if info.activity == "waiting":
        return "has a question"
    return {"failed": "has failed", "interrupted": "was interrupted"}.get(info.outcome or "", "has finished")
