"""The protocol of Codex's app-server: JSON-RPC, a message a line."""

import shlex
from typing import Any

from host_agent.agents.driver import MAX_PARTS, Driver, Message, as_text, summary_of, whole_file_hunk
from host_agent.agents.state import State, Step, Turn
from host_agent.api.agent_events import AgentError, AgentQuestion, Asked, Diff, ToolCall, ToolResult
from host_agent.api.launch import WORKSPACE

_METHOD_NOT_FOUND = -32601


def _request(step: Step, method: str, **parameters: Any) -> None:
    """Its id is its method, so that a reply says what it answers."""
    step.send({"id": method, "method": method, "params": parameters})


class Codex(Driver):
    def arguments(self, state: State, model: str | None) -> list[str]:
        options = ["--config=features.default_mode_request_user_input=true"]
        return [*options, *([f"--config=model={as_text(model)}"] if model else []), "app-server"]

    def start_handshake(self, step: Step) -> None:
        client = {"name": "sandcastle", "version": "1"}
        _request(step, "initialize", clientInfo=client, capabilities={"experimentalApi": True})

    def prompt(self, step: Step, text: str, model: str | None) -> None:
        message = [{"type": "text", "text": text}]
        _request(step, "turn/start", threadId=step.state.session, input=message, model=model)

    def send_interrupt(self, step: Step, turn: Turn) -> None:
        _request(step, "turn/interrupt", threadId=step.state.session, turnId=turn.handle)
        # An interrupt alone leaves the command running.
        _request(step, "thread/backgroundTerminals/clean", threadId=step.state.session)

    def answer(self, step: Step, request: Any, asked: Asked, answers: list[str]) -> None:
        pairs = zip(request["params"]["questions"], answers, strict=True)
        by_id = {question["id"]: {"answers": [answer]} for question, answer in pairs}
        step.send({"id": request["id"], "result": {"answers": by_id}})

    def read(self, step: Step, message: Message) -> None:
        if "method" not in message:
            _read_reply(step, message)
        elif "id" in message:
            self._read_request(step, message)
        elif message["params"].get("threadId") == step.state.session:  # subagents have threads of their own
            self._read_notification(step, message["method"], message["params"])

    def _read_request(self, step: Step, message: Message) -> None:
        if message["method"] == "item/tool/requestUserInput":
            questions = [
                AgentQuestion(text=each["question"], options=[o["label"] for o in each.get("options") or ()])
                for each in message["params"]["questions"]
            ]
            step.note_progress()
            if step.ask(Asked(questions=questions), message):
                return
        step.send({"id": message["id"], "error": {"code": _METHOD_NOT_FOUND, "message": "Not supported."}})
        if message["method"] == "account/chatgptAuthTokens/refresh":
            self.key_rejected(step)
        else:
            step.emit(
                AgentError(message=f"Codex sent a request that cannot be put to you: {message['method']}")
            )

    def _read_notification(self, step: Step, method: str, params: Message) -> None:
        match method, params:
            case "turn/started", {"turn": {"id": handle}}:
                self.turn_started(step, handle)
            case "item/agentMessage/delta", {"itemId": block, "delta": text}:
                step.run.block = block
                step.say(block, text)
            case "serverRequest/resolved", {"requestId": resolved}:
                step.abandon_question(lambda request: request["id"] == resolved)
            case "item/started", {"item": item}:
                if item["type"] != "userMessage":
                    step.note_progress()
                _item_started(step, item)
            case "item/completed", {"item": item}:
                _item_completed(step, item)
            case "error", {"error": error} if _is_unauthorized(error):
                self.key_rejected(step)
            case "error", {"error": error, "willRetry": True}:
                step.emit(AgentError(message=f"{error['message']} {error.get('additionalDetails') or ''}"))
            case "turn/completed", {"turn": {"status": "completed"}}:
                step.end_turn("done")
            case "turn/completed", {"turn": {"status": "interrupted"}}:
                step.end_turn("interrupted")
            case "turn/completed", {"turn": {"error": error}}:
                step.end_turn("failed", error["message"] if error else "")


def _is_unauthorized(error: Message) -> bool:
    kind = error.get("codexErrorInfo")
    causes = kind.values() if isinstance(kind, dict) else ()
    if kind == "unauthorized" or any(cause.get("httpStatusCode") == 401 for cause in causes):
        return True
    # The check of a ChatGPT account says so only in words.
    return "unauthorized (401)" in f"{error['message']} {error.get('additionalDetails')}"


def _read_reply(step: Step, reply: Message) -> None:
    match reply:
        case {"id": "initialize", "result": _}:
            step.send({"method": "initialized"})
            _request(step, "model/list")
            if step.state.session:
                _request(step, "thread/resume", threadId=step.state.session, excludeTurns=True)
            else:
                _request(step, "thread/start", cwd=WORKSPACE)
        case {"id": "model/list", "result": {"data": models}}:
            step.state.models = [model["model"] for model in models[:50]]
        case {"id": "thread/start" | "thread/resume", "result": {"thread": {"id": thread}, "model": model}}:
            step.state.session, step.run.model, step.run.ready = thread, model, True
        case {"id": "initialize" | "thread/start" | "thread/resume" | "turn/start", "error": error}:
            step.end_turn("failed", error["message"])
            step.run.retiring = True


def _item_started(step: Step, item: Message) -> None:
    match item:
        case {"type": "commandExecution", "command": command}:
            step.emit(ToolCall(call=item["id"], tool="Bash", summary=_script(command), arguments=command))
        case {"type": "fileChange", "changes": changes}:
            step.emit(ToolCall(call=item["id"], tool="Edit", summary=", ".join(map(_path, changes))))
        case {"type": "mcpToolCall", "server": server, "tool": tool, "arguments": given}:
            name = f"{server}.{tool}"
            step.emit(
                ToolCall(call=item["id"], tool=name, summary=summary_of(given), arguments=as_text(given))
            )
        case {"type": "webSearch", "query": query}:
            step.emit(ToolCall(call=item["id"], tool="WebSearch", summary=query))


def _item_completed(step: Step, item: Message) -> None:
    call, failed = item["id"], item.get("status") in ("failed", "declined")
    match item:
        case {"type": "agentMessage", "text": text} if call != step.run.block:
            step.say(call, text)  # it did not stream
        case {"type": "commandExecution"}:
            step.emit(ToolResult(call=call, output=item.get("aggregatedOutput") or "", failed=failed))
        case {"type": "mcpToolCall" | "webSearch"}:
            output = as_text(item.get("error") or item.get("result"))
            step.emit(ToolResult(call=call, output=output, failed=failed))
        case {"type": "fileChange", "changes": changes}:
            step.emit(ToolResult(call=call, output="", failed=failed))
            for change in () if failed else changes[:MAX_PARTS]:
                sign = {"add": "+", "delete": "-"}.get(change["kind"]["type"])
                hunks = whole_file_hunk(sign, change["diff"]) if sign else change["diff"]
                step.emit(Diff(call=call, path=_path(change), hunks=hunks))


def _path(change: Message) -> str:
    return str(change["path"]).removeprefix(f"{WORKSPACE}/")


def _script(command: str) -> str:
    """Codex wraps each command in `bash -lc`."""
    try:
        _, flag, script = shlex.split(command[:10_000])
    except ValueError:
        return command
    return script if flag in ("-c", "-lc") else command
