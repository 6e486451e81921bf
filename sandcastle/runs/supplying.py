"""Has the host mount a script, and the AWS SDK for its language."""

import base64
import contextlib
from collections.abc import Sequence
from pathlib import Path

from host_agent.api.scripts import PrepareScript, ScriptReady
from sandcastle.config.user import load_user_config
from sandcastle.control import Control
from sandcastle.errors import SandcastleError
from sandcastle.registries.asking import ask_laptop
from sandcastle.reporter import Reporter
from sandcastle.runs.scripts import Script
from sandcastle.secrets.redaction import Redactor


def command_line(
    control: Control, script: Script | None, words: Sequence[str], reporter: Reporter
) -> list[str]:
    if script:
        redactor = Redactor.for_sandbox(control, reporter)
        content = base64.b64encode(redactor.data(script.content, script.name)).decode()
        redactor.report()
        call = PrepareScript(language=script.language, name=script.name, content_base64=content)
    elif words[0] == "aws":
        call = PrepareScript(language="shell")
    else:
        return list(words)
    if (ready := _prepare(control, call, reporter)).needs_npm_registry:
        registry = _npm_registry(control.host.record.working_tree)
        ready = _prepare(control, call.model_copy(update={"npm_registry": registry}), reporter)
    return [*ready.argv, *words]


def _prepare(control: Control, call: PrepareScript, reporter: Reporter) -> ScriptReady:
    with contextlib.ExitStack() as shown:
        for ready in control.stream(call, ScriptReady):
            if not ready.step:
                break
            shown.enter_context(reporter.step(ready.step))
    return ready


def _npm_registry(working_tree: Path) -> str:
    registry = load_user_config().mirrors.npm or ask_laptop("npm config get registry", working_tree).strip()
    if not registry.startswith(("https://", "http://")):
        raise SandcastleError(
            "The host must fetch the JavaScript SDK, and no npm registry is known. Install npm on this "
            "machine, or set `npm` under [mirrors] in your sandcastle config to a registry's URL."
        )
    return registry
