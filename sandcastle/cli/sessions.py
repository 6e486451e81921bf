"""Shows a sandbox's terminal session in this terminal, for `sc shell` and each agent's command."""

from collections.abc import Sequence

from sandcastle.api.conversations import AgentName
from sandcastle.api.lookup import Record
from sandcastle.api.terminals import TerminalSession
from sandcastle.base.errors import SandcastleError
from sandcastle.cli import options, terminal


def open_shell(record: Record, name: str) -> int:
    return _show(TerminalSession.shell(record, options.console(), name))


def open_agent(record: Record, agent: AgentName, arguments: Sequence[str]) -> int:
    session = TerminalSession.agent(record, options.console(), agent, arguments)
    if not arguments and not terminal.terminal_size():
        raise SandcastleError(f'`sc {agent}` needs a terminal. Try: sc prompt --agent {agent} "TASK"')
    return _show(session)


def _show(session: TerminalSession) -> int:
    if not terminal.terminal_size():
        return terminal.attach(session.run_without_terminal(), has_terminal=False)
    return session.stay_joined(terminal.terminal_size, lambda each: terminal.attach(each, has_terminal=True))
