"""Connects the editors' calls to a running sandbox."""

import functools

from host_agent.api.editors import AwaitTunnel, RegisterTunnel, StartWebEditor, StopWebEditor
from host_agent.editors.registration import register
from host_agent.editors.tunnel import TunnelHost
from host_agent.editors.web import WebEditor
from host_agent.gateway.running_sandbox import RunningSandbox


def attach_editors(sandbox: RunningSandbox) -> None:
    web, tunnel = WebEditor(sandbox), TunnelHost(sandbox)
    sandbox.control.handle(StartWebEditor, web.start)
    sandbox.control.handle(StopWebEditor, web.stop)
    sandbox.control.handle(RegisterTunnel, functools.partial(register, sandbox.layout))
    sandbox.control.handle(AwaitTunnel, tunnel.wait)
    sandbox.on_configure.append(tunnel.follow_settings)
    tunnel.start()  # after a crash, the settings are already there
