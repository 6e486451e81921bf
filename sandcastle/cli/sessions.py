"""Shows a terminal session here, and joins it again when the link comes back."""

from collections.abc import Sequence

from host_agent.api.agent_settings import TITLES, AgentName
from host_agent.api.agents import AGENT_FILES
from host_agent.api.sandbox import Exec
from sandcastle.agents import terminals
from sandcastle.agents.conversations import Agents, reconnect
from sandcastle.base.errors import SandcastleError, UnreachableError
from sandcastle.cli import options, terminal
from sandcastle.client.control import Control
from sandcastle.connect import connection
from sandcastle.secrets.redacted_command import spawn_redacted
from sandcastle.state.records import Record


def open_shell(record: Record, session: str) -> int:
    if session in TITLES:
        raise SandcastleError(f"That is the session of `sc {session}`. Give the shell another name.")
    argv = terminals.joining(session)
    control = connection.connect(record, options.console())
    return _show(record, control, session, argv) if terminal.terminal_size() else _pipe(control, ["bash"])


def open_agent(record: Record, agent: AgentName, arguments: Sequence[str]) -> int:
    agents = Agents(record, options.console())
    agents.prepare(agent)
    control = agents.control
    if not terminal.terminal_size():
        if not arguments:
            raise SandcastleError(f'`sc {agent}` needs a terminal. Try: sc prompt --agent {agent} "TASK"')
        return _pipe(control, [f"{AGENT_FILES}/{agent}", *arguments])
    if arguments:
        with control.spawn(Exec(argv=terminals.checking(agent))) as check:
            if not check.result(limit=1024 * 1024).exit_code:
                raise SandcastleError(
                    f"{agent} is already open there, so it cannot take arguments. Join it with `sc {agent}`."
                )
    return _show(record, control, agent, terminals.joining(agent, terminals.agent_script(agent, arguments)))


def _pipe(control: Control, argv: list[str]) -> int:
    return terminal.attach(spawn_redacted(control, Exec(argv=argv), options.console()), has_terminal=False)


def _show(record: Record, control: Control, session: str, argv: list[str]) -> int:
    while True:
        command = Exec(argv=argv, env=terminal.terminal_variables(), tty=terminal.terminal_size())
        try:
            return terminal.attach(spawn_redacted(control, command, options.console()), has_terminal=True)
        except UnreachableError:
            control, argv = reconnect(record, options.console()), terminals.rejoining(session)
