import time
from collections.abc import Callable, Iterator

from sandcastle.hosts.ec2.account import Account
from sandcastle.hosts.ec2.errors import AwsError

VISIBLE_WITHIN_SECONDS = 300
"""How long AWS may take to show something that it has made."""


def attempts(seconds: float) -> Iterator[None]:
    """Yields at once, and then after growing pauses until the time is up."""
    deadline, pause = time.monotonic() + seconds, 0.25
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.5, 3)
        yield


def outlasting[T](account: Account, codes: set[str], call: Callable[[], T]) -> T:
    """Repeat a call that fails only until AWS has caught up with an earlier one."""
    for _ in attempts(VISIBLE_WITHIN_SECONDS):
        try:
            with account.explained():
                return call()
        except AwsError as error:
            if error.code not in codes:
                raise
            failure = error
    raise failure
