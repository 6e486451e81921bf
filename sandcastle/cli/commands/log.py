from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sandcastle.base.errors import SandcastleError, UnreachableError
from sandcastle.base.text import inert, say, show, show_json
from sandcastle.cli import options

if TYPE_CHECKING:
    from sandcastle.state.history import Label
    from sandcastle.state.records import Record

_FAULTS_SHOWN = 20
_DETAILS = ("from_server", "call", "outcome", "input_tokens", "output_tokens", "dollars", "error")
_CHANGES = ("added", "removed", "changed_secrets", "changed_settings")

app = options.new_app()


@app.command()
def log(
    sandbox: options.SandboxOption = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing as it grows.")] = False,
    denied: Annotated[bool, typer.Option("--denied", help="Only what was refused.")] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Fail if a record is edited or missing.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show each decision that the gateway made, with its reason. It works for a removed sandbox too.

    \b
    Examples:
      sc log --denied -f
      sc log --verify
    """
    from sandcastle.api.lookup import find_live_or_removed
    from sandcastle.audit import log_copy
    from sandcastle.connect.connection import running
    from sandcastle.state import history
    from sandcastle.state.records import Record

    if verify and (follow or denied):
        raise SandcastleError("--verify checks the whole log once. Leave out --follow and --denied.")
    console, control = options.console(), None
    chosen = find_live_or_removed(options.chosen_name(sandbox), Path.cwd(), console)
    if verify:
        _verify(chosen, as_json)
        return
    if isinstance(chosen, Record) and _catch_up(chosen):
        control = running(chosen) if follow else None
    elif not history.has_whole_log(chosen.id):
        say("This is the laptop's copy. Any records that its host wrote later are not here.")
    for entry in log_copy.entries(chosen, control, console):
        if denied and entry["verdict"] != "deny":
            continue
        if as_json:
            show_json(entry, one_line=True)
        else:
            show(inert(_describe(dict(entry)), keep=""))


def _catch_up(record: "Record") -> bool:
    """Whether its host could be asked."""
    from sandcastle.audit import log_copy
    from sandcastle.hosts.registry import host_of

    try:
        if (is_on := (host := host_of(record)).is_on()) and not log_copy.catch_up(host):
            say("The host's log has been wound back, so its new records are not here. See `sc log --verify`.")
    except UnreachableError as error:
        say(str(error))
        return False
    return is_on


def _verify(chosen: "Record | Label", as_json: bool) -> None:
    from sandcastle.audit import verification
    from sandcastle.hosts.registry import host_of
    from sandcastle.state.records import Record

    if isinstance(chosen, Record) and (host := host_of(chosen)).is_on():
        chains = verification.check_both(host)
    else:
        chains = {"laptop": verification.copy_chain(chosen).check()}
        if isinstance(chosen, Record):
            say("Its host is powered off, so only the laptop's copy is checked.")
    if as_json:
        show_json(
            {
                where: {"last": each.last.id, "hash": each.last.hash, "faults": [x.text for x in each.faults]}
                for where, each in chains.items()
            }
        )
    for where, chain in {} if as_json else chains.items():
        if not chain.faults:
            show(f"ok    on the {where}: {chain.last.id:,} records, ending in {chain.last.hash or 'no hash'}")
        for fault in chain.faults[:_FAULTS_SHOWN]:
            show(f"FAIL  on the {where}: {fault.text}")
        if more := len(chain.faults[_FAULTS_SHOWN:]):
            show(f"FAIL  on the {where}: {more:,} more faults, which --json lists")
    if any(chain.faults for chain in chains.values()):
        raise SandcastleError(f"The log of {chosen.name} is not as it was written.")


def _describe(entry: dict[str, Any]) -> str:
    from sandcastle.audit.report.calls import subject_of

    when = datetime.fromisoformat(entry["time"]).astimezone().strftime("%b %d %H:%M:%S")
    remarks = [entry["reason"]]
    remarks += [f"used {secret}" for secret in entry.get("secrets", ())]
    remarks += [f"{secret} was not swapped: {why}" for secret, why in entry.get("not_swapped", {}).items()]
    remarks += [f"{key.replace('_', ' ')} {entry[key]}" for key in _DETAILS if key in entry]
    if not entry.get("afresh"):
        remarks += [f"{key.replace('_', ' ')} {', '.join(entry[key])}" for key in _CHANGES if key in entry]
    return f"{entry['id']:>5}  {when}  {entry['verdict']:5}  {subject_of(entry)}  {'; '.join(remarks)}"
