"""A billed kind of host whose sandboxes run here. `test_registry.py` adds it to a copy of sandcastle."""

from sandcastle.base.paths import state_folder
from sandcastle.config.lease import LeaseConfig
from sandcastle.hosts.kind import Finding, GcItem, GcSearch, HostKind
from sandcastle.hosts.local import LocalHost


def _rental():
    return state_folder() / "toy-rental"


class ToyHost(LocalHost):
    hourly_price = 0.25

    def acquire(self, reporter):
        _rental().touch()


class ToyKind(HostKind):
    title = "Toy"
    costs_money = True
    default_lease = LeaseConfig.model_validate({"ttl": "3h"})
    runtimes = ("bubblewrap",)

    def host(self, record):
        return ToyHost(record)

    def quote(self, template):
        return "one toy costs $0.25 an hour"

    def checks(self, on, runtime):
        yield Finding("toy", "ok" if on else "note", "is wound up")

    def find_unused(self, reporter, *, thorough):
        if not _rental().exists() or any(state_folder("sandboxes").glob("*.json")):
            return GcSearch()
        return GcSearch(
            [GcItem("toy-1", "host", "shop", None, "it is still rented", False, _rental().unlink)]
        )


KIND = ToyKind()
