import time

# Long, because it only matters when a test fails or the machine is overloaded.
DEADLINE = 120


def wait_until(condition, what=None, timeout=DEADLINE):
    """Returns the first true value of condition(). `what` names it in a failure, and may be a function."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            described = what() if callable(what) else what or "a condition"
            raise AssertionError(f"waited {timeout} s for {described}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    return value
