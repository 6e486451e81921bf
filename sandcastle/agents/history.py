"""The laptop's copy of a sandbox's conversations, which outlives the sandbox."""

import json
import shlex
from pathlib import Path

from host_agent.api.agents import (
    ConversationInfo,
    Conversations,
    Events,
    FollowConversation,
    ListConversations,
)
from host_agent.api.launch import HOME
from host_agent.catalog.agents.registry import AGENTS
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder
from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.state.records import Record

FORMAT = 1
MAX_TRANSCRIPT_BYTES = 2 * 1024**3

# The agents' own records, which alone hold what was said in an agent's own interface, as in `sc claude`.
_TRANSCRIPTS = shlex.join(folder for agent in AGENTS for folder in agent.files.transcripts)
_PACK_TRANSCRIPTS = f"""
for folder in {_TRANSCRIPTS}; do [ ! -d "$folder" ] || set -- "$@" "$folder"; done
[ $# = 0 ] || tar --create --gzip --ignore-failed-read -- "$@" || [ $? = 1 ]
"""


def save_conversations(record: Record, control: Control, reporter: Reporter) -> None:
    """Works on a sandbox that was started only to be read."""
    folder = state_folder("history", record.id)
    saved = control.call(ListConversations(), Conversations).conversations
    for info in saved:
        _save_events(control, info, folder / f"conversation-{info.id}.jsonl")
    if _save_transcripts(control, folder / "transcripts.tar.gz") or saved:
        reporter.note(f"Its conversations are saved in {folder}")


def _save_events(control: Control, info: ConversationInfo, path: Path) -> None:
    draft = path.with_suffix(".draft")
    with draft.open("w", encoding="utf-8") as file:
        print(json.dumps({"format": FORMAT, "agent": info.agent, "title": info.title}), file=file)
        for batch in control.stream(FollowConversation(conversation=info.id), Events):
            file.writelines(event.model_dump_json() + "\n" for event in batch.events)
            if batch.caught_up:
                break
    draft.replace(path)


def _save_transcripts(control: Control, path: Path) -> bool:
    """The archive is untrusted, so it is kept as it is and never unpacked."""
    draft = path.with_suffix(".draft")
    try:
        with draft.open("wb") as file:
            for data in control.output("sh", "-c", _PACK_TRANSCRIPTS, cwd=HOME):
                file.write(data)
                if file.tell() > MAX_TRANSCRIPT_BYTES:
                    raise SandcastleError("The agents' transcripts in the sandbox are over 2 GB.")
        if not draft.stat().st_size:
            return False
        draft.replace(path)
        return True
    finally:
        draft.unlink(missing_ok=True)
