"""The scripted model, in the words of OpenAI's Responses API: over a WebSocket, or as events."""

import contextlib
import json
import uuid

from aiohttp import WSMsgType, web

from tests.lab.model_steps import Ask, Call, Edit, Run, Say, Tool, Use, read_json, send_events


async def answer(model, request):
    if request.method == "POST":
        return await send_events(request, _events(model, await read_json(request), {}))
    socket, histories = web.WebSocketResponse(max_msg_size=0), {}
    await socket.prepare(request)
    with contextlib.suppress(ConnectionError):  # the agent was interrupted
        async for frame in socket:
            if frame.type is WSMsgType.TEXT and frame.json()["type"] == "response.create":
                async for event in _events(model.successor(request), frame.json(), histories):
                    await socket.send_json(event)
    return socket


def _texts(content):
    return [content] if isinstance(content, str) else [part.get("text", "") for part in content]


def _call(body, items):
    prompts, results = [], []
    for item in items:
        if item.get("type", "").endswith("_call_output"):
            results.append("".join(_texts(item["output"])))
        elif item.get("type") == "agent_message" and "NEW_TASK" in item["content"][0]["text"]:
            # A subagent inherits its parent's history, and must not go on with the parent's script.
            prompts, results = [*prompts, item["content"][-1]["encrypted_content"]], []
        elif item.get("role") == "user":
            for text in _texts(item["content"]):
                if not text.lstrip().startswith(("<", "# AGENTS.md")):
                    prompts, results = [*prompts, text.strip()], []
    return Call(body, prompts, results, json.dumps(items))


def _tool_call(step):
    match step:
        case Run(command):
            arguments = json.dumps({"cmd": command, "yield_time_ms": 30_000})
            return {"type": "function_call", "name": "exec_command", "arguments": arguments}
        case Edit(path, old, new):
            patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
            return {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
        case Use(tool, str(text)):
            return {"type": "custom_tool_call", "name": tool, "input": text}
        case Use(tool, arguments, str(namespace)):
            return _tool_call(Use(tool, arguments)) | {"namespace": namespace}
        case Use(tool, arguments):
            return {"type": "function_call", "name": tool, "arguments": json.dumps(arguments)}
        case Tool(server, name, arguments):
            return _tool_call(Use(name, arguments, f"mcp__{server}"))
        case Ask(question, options):
            options = [{"label": option, "description": option} for option in options]
            asked = {"id": "choice", "header": "Choice", "question": question, "options": options}
            arguments = json.dumps({"questions": [asked]})
            return {"type": "function_call", "name": "request_user_input", "arguments": arguments}


async def _events(model, body, histories):
    """Over a WebSocket, a call holds only what is new since the response that it names."""
    name = uuid.uuid4().hex
    items = histories[f"resp_{name}"] = histories.get(body.get("previous_response_id"), []) + body["input"]
    response = {"id": f"resp_{name}", "model": body["model"]}
    yield {"type": "response.created", "response": response}
    if body.get("generate") is False:  # a warm-up
        yield {"type": "response.completed", "response": response}
        return
    if any(item.get("type") == "compaction_trigger" for item in body["input"]):
        item = {"type": "compaction", "encrypted_content": "summary"}
    elif isinstance(step := model.next_step(_call(body, items)), Say):
        item, said = {"type": "message", "id": f"msg_{name}", "role": "assistant", "content": []}, ""
        yield {"type": "response.output_item.added", "output_index": 0, "item": item}
        async for text in model.pieces(step):
            said += text
            yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": text}
        item["content"] = [{"type": "output_text", "text": said}]
    else:
        item = _tool_call(step) | {"call_id": f"call_{name}"}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    usage = {"input_tokens": model.input_tokens, "output_tokens": model.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    yield {"type": "response.completed", "response": response | {"usage": usage}}
