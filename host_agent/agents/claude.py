"""Claude Code's stream-json protocol."""

from typing import Any

from host_agent.agents.driver import MAX_PARTS, Driver, Message, as_text, summary_of, whole_file_hunk
from host_agent.agents.state import State, Step, Turn
from host_agent.api.agent_events import AgentQuestion, Asked, Diff, ToolCall, ToolResult, Trouble, Usage
from host_agent.api.launch import WORKSPACE

_QUESTION_TOOL = "AskUserQuestion"


def _request(step: Step, subtype: str, **details: Any) -> None:
    """Its id is its subtype, so that a reply says what it answers."""
    step.send({"type": "control_request", "request_id": subtype, "request": {"subtype": subtype, **details}})


class Claude(Driver):
    def arguments(self, state: State, model: str | None) -> list[str]:
        arguments = ["--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose"]
        arguments += ["--include-partial-messages", "--permission-prompt-tool=stdio"]
        arguments += [f"--resume={state.session}"] if state.session else []
        return arguments + ([f"--model={model}"] if model else [])

    def greet(self, step: Step) -> None:
        _request(step, "initialize")
        _request(step, "get_usage", skip_behaviors=True)  # a resumed session may bring its earlier cost along

    def prompt(self, step: Step, text: str, model: str | None) -> None:
        step.send({"type": "user", "message": {"role": "user", "content": text}})

    def send_interrupt(self, step: Step, turn: Turn) -> None:
        _request(step, "interrupt")

    def answer(self, step: Step, request: Any, answers: list[str]) -> None:
        asked = request["request"]["input"]
        texts = [question["question"] for question in asked["questions"]]
        _allow(step, request, asked | {"answers": dict(zip(texts, answers, strict=True))})

    def read(self, step: Step, message: Message) -> None:
        match message:
            case {"type": "control_response", "response": {"request_id": "initialize", "response": reply}}:
                step.state.models = [model["value"] for model in reply["models"][:50]]
            case {"type": "control_response", "response": {"request_id": "get_usage"}}:
                step.run.ready = True
                step.run.cost_usd = message["response"]["response"]["session"]["total_cost_usd"]
            case {"type": "system", "subtype": "init"}:
                step.state.session, step.run.model = message["session_id"], message["model"]
                self.turn_started(step)
            case {"type": "system", "subtype": "api_retry", "error_status": 401}:
                self.key_rejected(step)
            case {"type": "system", "subtype": "api_retry"}:
                cause = message.get("error_status") or "no answer"
                step.emit(Trouble(message=f"The model's API failed ({cause}). Trying again."))
            case {"type": "stream_event", "event": event} if not message.get("parent_tool_use_id"):
                _read_stream(step, event)
            case {"type": "assistant", "error": _}:
                pass  # the result says the same
            case {"type": "assistant", "message": said}:
                _read_assistant(step, said, own=not message.get("parent_tool_use_id"))
            case {"type": "user", "message": {"content": list(blocks)}}:
                _read_results(step, blocks, message.get("tool_use_result"))
            case {"type": "control_request"}:
                _read_request(step, message)
            case {"type": "result"}:
                self._read_result(step, message)

    def _read_result(self, step: Step, result: Message) -> None:
        usage, total = result["usage"], result["total_cost_usd"]
        cached = usage.get("cache_read_input_tokens", 0)
        if read := usage["input_tokens"] + cached + usage.get("cache_creation_input_tokens", 0):
            cost = max(0, total - step.run.cost_usd)
            written = usage["output_tokens"]
            step.count(Usage(input_tokens=read, cached_tokens=cached, output_tokens=written, cost_usd=cost))
        step.run.cost_usd = total
        if result.get("api_error_status") == 401:
            self.key_rejected(step)
        if result["is_error"]:
            step.end_turn("failed", result.get("result") or "\n".join(result.get("errors", ())))
        else:
            step.end_turn("done")


def _read_stream(step: Step, event: Message) -> None:
    match event:
        case {"type": "message_start", "message": {"id": name}}:
            step.run.block = name
        case {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}:
            step.say(f"{step.run.block}.{event['index']}", text)


def _read_assistant(step: Step, said: Message, *, own: bool) -> None:
    """`own` is false for a subagent, whose text is not for the user."""
    for block in said["content"][:MAX_PARTS]:
        match block:
            case {"type": "text", "text": text} if own and said["id"] != step.run.block:
                step.say(said["id"], text)  # it did not stream
            case {"type": "tool_use", "id": call, "name": tool, "input": given} if tool != _QUESTION_TOOL:
                summary = summary_of(given).removeprefix(f"{WORKSPACE}/")
                step.emit(ToolCall(call=call, tool=tool, summary=summary, arguments=as_text(given)))


def _read_results(step: Step, blocks: list[Message], details: Any) -> None:
    details = details if isinstance(details, dict) else {}
    changes = _changes(details)
    for block in blocks[:MAX_PARTS]:
        if block["type"] == "tool_result" and "answers" not in details:
            call, output = block["tool_use_id"], block.get("content", "")
            if not isinstance(output, str):
                output = "\n".join(part.get("text", f"[{part['type']}]") for part in output)
            step.emit(ToolResult(call=call, output=output, failed=bool(block.get("is_error"))))
            for path, hunks in changes:
                step.emit(Diff(call=call, path=path.removeprefix(f"{WORKSPACE}/"), hunks=hunks))
            changes = []  # the details are those of one call


def _changes(details: Message) -> list[tuple[str, str]]:
    match details:
        case {"type": "create", "filePath": path, "content": content}:
            return [(path, whole_file_hunk("+", content))]
        case {"filePath": path, "structuredPatch": hunks}:
            return [(path, _unified(hunks))]
        case {"bashEditDiff": {"files": files}}:
            return [(file["filePath"], _unified(file["hunks"])) for file in files[:MAX_PARTS]]
    return []


def _unified(hunks: list[Message]) -> str:
    head = "@@ -{oldStart},{oldLines} +{newStart},{newLines} @@"
    return "".join("\n".join([head.format_map(hunk)] + hunk["lines"] + [""]) for hunk in hunks)


def _read_request(step: Step, message: Message) -> None:
    match message["request"]:
        case {"subtype": "can_use_tool", "tool_name": tool, "input": given} if tool == _QUESTION_TOOL:
            questions = [
                AgentQuestion(
                    text=each["question"],
                    options=[option["label"] for option in each.get("options", ())],
                    several=each.get("multiSelect", False),
                )
                for each in given["questions"]
            ]
            step.ask(Asked(questions=questions), message)
        case {"subtype": "can_use_tool", "input": given}:
            _allow(step, message, given)  # the sandbox is the fence
        case _:
            refusal = {"subtype": "error", "request_id": message["request_id"], "error": "Not supported."}
            step.send({"type": "control_response", "response": refusal})


def _allow(step: Step, request: Message, arguments: Message) -> None:
    verdict = {"behavior": "allow", "updatedInput": arguments}
    reply = {"subtype": "success", "request_id": request["request_id"], "response": verdict}
    step.send({"type": "control_response", "response": reply})
