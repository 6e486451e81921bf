import pytest

from host_agent.api.durations import span
from host_agent.lease.standing import Allowance, standing

PLENTY = {"idle": Allowance(1800, 1800), "time": Allowance(), "money": Allowance()}


@pytest.mark.parametrize(
    ("allowances", "limit", "reached", "words"),
    [
        ({"time": Allowance(601, 43200), "money": Allowance(1.01, 5)}, None, False, ""),
        ({"time": Allowance(540, 43200)}, "ttl", False, "stops in 9m. To add time: sc extend -s box"),
        ({"money": Allowance(0.5, 5)}, "budget", False, "$0.50 of its $5.00"),
        ({"idle": Allowance(300, 1800)}, "idle", False, "stops in 5m unless it is used"),
        ({"idle": Allowance(0, 1800), "time": Allowance(5, 100)}, "idle", True, "idle for 30m"),
        ({"time": Allowance(-1, 100)}, "ttl", True, "time limit"),
        ({"money": Allowance(0, 5)}, "budget", True, "budget of $5.00"),
    ],
)
def test_standing(allowances, limit, reached, words):
    found = standing("box", **PLENTY | allowances)
    assert (found.limit, found.reached) == (limit, reached) and words in (found.text or "")


def test_span():
    assert [span(each) for each in (-1, 59, 3599, 43199, 5400)] == ["0s", "59s", "1h", "12h", "1h 30m"]
