"""The state of one sandbox: its status, conversations, held requests and views."""

from collections.abc import Callable
from typing import Any, Literal

from sandcastle.api.agents import DEFAULT_AGENT, AgentName, agent_titles
from sandcastle.api.approvals import Question
from sandcastle.api.conversations import Activity, ConversationInfo, Conversations, Event
from sandcastle.api.lookup import Record
from sandcastle.tui.state.background import Background, Connection
from sandcastle.tui.state.chat import Chat
from sandcastle.tui.state.network_log import NetworkLog
from sandcastle.tui.state.polling import Changes, Ports
from sandcastle.tui.state.terminals import Terminals

type ViewName = Literal["chat", "terminal", "changes", "network", "ports"]
type Alert = Callable[["SandboxState", str, object], None]
"""Called with the sandbox, a message, and the chat or terminal that already shows the event, if any."""

_CHATS_KEPT = 8


class SandboxState:
    def __init__(self, record: Record, background: Background, alert: Alert, agent: AgentName | None) -> None:
        self.connection = Connection(record, background)
        self.id, self.name = record.id, record.name
        self.status: dict[str, Any] = {"state": "connecting" if record.state == "running" else record.state}
        self.conversations: dict[int, ConversationInfo] = {}
        self.logged_in: list[AgentName] | None = None
        """The agents that have a key, or None until the sandbox has reported them."""
        self.approvals: list[Question] = []
        self.view: ViewName = "chat"
        self.unseen = False
        self.chat = Chat(self.connection, agent or DEFAULT_AGENT)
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
        self.connection.start(self._on_status)
        self._unsubscribers = (
            self.connection.subscribe(self.connection.watch_conversations(), self._on_conversations),
            self.connection.subscribe(self.connection.watch_held_requests(), self._on_approvals),
        )

    @property
    def running(self) -> bool:
        return bool(self.status["state"] == "running")

    @property
    def activity(self) -> Activity | None:
        present = {each.activity for each in self.conversations.values()}
        if self.approvals or "waiting" in present:
            return "waiting"
        if "working" in present:
            return "working"
        return "finished" if present else None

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
        """Load the open question, if any, of a sandbox that was already stopped when the TUI opened."""
        unread = self.logged_in is None and not self._question_requested
        if unread and self.status["state"] == "stopped" and self.connection.record.agent:
            self._question_requested = True
            self.connection.background.run(
                self.connection.waiting_conversation, self._on_pending_question, failed=lambda _: None
            )

    def _on_pending_question(self, found: tuple[ConversationInfo, list[Event]] | None) -> None:
        if found and self.logged_in is None:
            info, events = found
            self.conversations[info.id] = info
            self.open_chat(info.agent, info.id)
            self.chat.transcript.apply(events)
            self.chat.loading = False

    def _on_approvals(self, questions: list[Question]) -> None:
        if questions and not self.approvals:
            self._alert(self, "", None)  # only the bell: the approval bar shows the request
        self.approvals = questions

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
        for info in reply.conversations:
            previous = before.get(info.id)
            if previous and previous.activity != info.activity and info.activity != "working":
                shown_by = self.chat if self.chat.id == info.id else None
                self._alert(
                    self, f"{agent_titles()[info.agent]} {_describe_activity(info)}: {info.title}", shown_by
                )
            previous_cost = previous.cost_usd if previous else None
            if info.cost_usd != previous_cost and not first:
                self.connection.refresh_status()  # so that the list shows the same cost as the chat

    def close(self) -> None:
        self.connection.close()
        self.terminals.close()
        for unsubscribe in self._unsubscribers:
            unsubscribe()
        for chat in self._chats:
            chat.close()


def _describe_activity(info: ConversationInfo) -> str:
    if info.activity == "waiting":
        return "has a question"
    return {"failed": "has failed", "interrupted": "was interrupted"}.get(info.outcome or "", "has finished")
