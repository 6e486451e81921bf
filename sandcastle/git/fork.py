"""Brings a sandbox's present files to the laptop as objects, for a new sandbox to start from."""

from sandcastle.base.errors import SandcastleError
from sandcastle.client.control import Control
from sandcastle.config.remote_urls import web_address
from sandcastle.git import fetch, snapshots
from sandcastle.git.survey import survey
from sandcastle.secrets.redaction import placeholders_of
from sandcastle.state.records import Checkout, Origin, Record


def capture(record: Record, control: Control) -> Origin:
    """What the token reaches comes from the record, so a sandbox cannot widen it for its fork."""
    clone, *others = survey(control)
    if not clone.head:
        raise SandcastleError(
            f"{record.name} is on a branch with no commits, so a fork has nowhere to start."
        )
    known = {checkout.path: checkout.remotes for checkout in record.git.checkouts}
    checkouts = []
    for tree in (clone, *(each for each in others if each.is_nested and each.path == each.owner)):
        repository = fetch.destination_for(record, tree)
        fetch.receive(control, tree, repository, snapshots.objects_needed(tree))
        address = web_address(tree.origin)
        checkouts.append(
            Checkout(
                path=tree.path,
                source=repository,
                commit=tree.head,
                uncommitted=snapshots.take(control, tree, repository).files,
                remotes=known.get(tree.path, {"origin": address} if address else {}),
            )
        )
    placeholders = placeholders_of(control)  # its files may hold them, and should work in the fork too
    return record.git.model_copy(
        update={"checkouts": checkouts, "continues": False, "placeholders": placeholders}
    )
