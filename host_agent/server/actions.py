"""The actions of `python -m host_agent` that need the API's models."""

import contextlib
import os
import sys

from pydantic import ValidationError

from host_agent.api.launch import Launch, LaunchEvent
from host_agent.runtimes.registry import runtime_of
from host_agent.server import lifecycle
from host_agent.store.layout import Layout, state_folder
from host_agent.store.lease import Ledger
from host_agent.util.errors import HostError
from host_agent.util.files import keep_reserve, make_room


def _report(event: LaunchEvent) -> None:
    with contextlib.suppress(BrokenPipeError):  # finish the step even if the laptop has gone
        os.write(1, event.model_dump_json(exclude_defaults=True).encode() + b"\n")


def _act(action: str, layout: Layout) -> LaunchEvent:
    if action == "state":
        return lifecycle.state(layout)
    make_room(state_folder())
    if action == "up":
        keep_reserve(state_folder())
        return lifecycle.up(layout, Launch.model_validate_json(sys.stdin.buffer.read()), _report)
    (lifecycle.down if action == "down" else lifecycle.destroy)(layout)
    return LaunchEvent()


def perform(action: str, subject: str) -> None:
    try:
        if action == "check":
            runtime_of(Layout("0" * 12), Launch(name="check", token="", runtime=subject)).check_thoroughly()
        elif action == "spending":
            print(Ledger(Layout(subject)).spent.model_dump_json())
        else:
            _report(_act(action, Layout(subject)))
    except ValidationError as error:
        raise HostError(str(error)) from None
