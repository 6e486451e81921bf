import time


def wait_until(condition, what, seconds=60):
    """Returns the condition's first true value. The time only bounds a failure."""
    deadline = time.monotonic() + seconds
    while True:
        asked = time.monotonic()
        if value := condition():
            return value
        assert asked < deadline, f"gave up waiting for {what}"
        # Asking can cost a command, which must leave the cores to what is awaited.
        time.sleep(min(1, max(0.05, 2 * (time.monotonic() - asked))))
