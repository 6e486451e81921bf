import time


def wait_until(condition, what, seconds=60):
    """Returns the condition's first true value. The time only bounds a failure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value
