"""What a process costs, read from the kernel while it runs."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.programs import Program

FIRST_PROGRESS_WITHIN = 30


class DeliveryError(Exception):
    """A shipper did not deliver what was written."""


@dataclass
class Cost:
    lines: int
    cpu: float  # seconds, user and system, of all threads
    mib: float  # peak resident
    mapped_mib: float  # of which programs and libraries
    seconds: float
    broker_bytes: int = 0
    flaw: str = ""

    @property
    def cpu_per_million(self) -> float:
        return self.cpu * 1e6 / self.lines

    @property
    def thousands_per_second(self) -> float:
        return self.lines / self.seconds / 1000


def cpu_seconds(pid: int) -> float:
    """The process's CPU clock, as clock_getcpuclockid(3) names it. /proc counts only in ticks."""
    return time.clock_gettime(~pid << 3 | 2)


def resident_mib(pid: int, field: str = "VmHWM") -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def cost_of(program: Program, lines: int, seconds: float) -> Cost:
    return Cost(
        lines,
        cpu_seconds(program.pid),
        resident_mib(program.pid),
        resident_mib(program.pid, "RssFile"),
        seconds,
    )


def settle(program: Program, progress: Callable[[], int], goal: int, quiet: float = 5) -> float:
    """Waits until progress reaches the goal or stands for `quiet` seconds. Returns when it last moved."""
    reached, moved_at = 0, time.monotonic()
    while reached < goal and time.monotonic() - moved_at < (quiet if reached else FIRST_PROGRESS_WITHIN):
        time.sleep(0.02)
        if not program.running:
            raise DeliveryError(f"it exited with status {program.wait()}\n{program.log[-2000:]}")
        if (now := progress()) != reached:
            reached, moved_at = now, time.monotonic()
    return moved_at


def pace(count: int, interval: float, step: Callable[[int], object]) -> None:
    """Calls step(0), step(1) and so on, `interval` seconds apart."""
    start = time.monotonic()
    for number in range(count):
        time.sleep(max(start + number * interval - time.monotonic(), 0))
        step(number)
