"""Lines lost and doubled when the agent is killed, misses rotations or loses its state."""

import gzip
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness.lines import Difference, compare, numbered
from harness.pipeline import Pipeline
from harness.programs import Program

from ..lab import Lab, wait_for_topic
from ..meter import pace
from ..report import Row
from ..shippers import LOGONCE, SHIPPERS, AgentJob, Shipper, SinkJob

LINES = 40_000
KILLS = 10
WRITES_PER_KILL = 25
QUIET = 1.5


def _write(pipe: Pipeline, count: int) -> None:
    pipe.write("app.log", numbered(count, start=len(pipe.written), width=160))


def _ship_and_stop(agent: Program, pipe: Pipeline) -> None:
    wait_for_topic(agent, pipe, QUIET)
    agent.stop(status=None)


def _kills(agent: Program, pipe: Pipeline) -> None:
    for _ in range(KILLS):
        pace(WRITES_PER_KILL, 0.015, lambda _: _write(pipe, LINES // KILLS // WRITES_PER_KILL))
        agent.kill().start()


def _rotations(agent: Program, pipe: Pipeline) -> None:
    _write(pipe, LINES // 4)
    _ship_and_stop(agent, pipe)
    live = pipe.logs / "app.log"
    for generation in (2, 1):
        _write(pipe, LINES // 4)
        (pipe.logs / f"app.log.{generation}.gz").write_bytes(gzip.compress(live.read_bytes(), 1))
        live.unlink()
    _write(pipe, LINES // 4)
    agent.start()


def _state_loss(agent: Program, pipe: Pipeline) -> None:
    _write(pipe, LINES // 2)
    _ship_and_stop(agent, pipe)
    shutil.rmtree(agent.home / "state")
    (agent.home / "state").mkdir(0o700)
    _write(pipe, LINES // 2)
    agent.start()


def _outcome(fault: Callable[[Program, Pipeline], None], shipper: Shipper, pipe: Pipeline) -> Difference:
    """logonce is judged by the index; a peer by the topic, since its ids would differ on a second read."""
    pipe.write("app.log", ["the first line"])
    agent = shipper.agent(pipe, AgentJob(pipe.logs, safest=True)).start()
    wait_for_topic(agent, pipe, quiet=0.3)
    fault(agent, pipe)
    _ship_and_stop(agent, pipe)
    if shipper is LOGONCE:
        LOGONCE.sink(pipe, SinkJob(pipe.search.url)).once()
    difference: Difference = compare(
        pipe.indexed() if shipper is LOGONCE else shipper.produced(pipe), pipe.written
    )
    return difference


def compare_all(lab: Lab) -> None:
    faults = {
        f"{KILLS} kills": _kills,
        "two gzip rotations while stopped": _rotations,
        "state deleted": _state_loss,
    }
    with ThreadPoolExecutor() as pool:  # they mostly wait, and no time is measured
        outcomes = list(
            pool.map(lambda what: lab.each(SHIPPERS, what, partial(_outcome, faults[what])), faults)
        )
    for what, found in zip(faults, outcomes, strict=True):
        lab.report.add(
            f"Faults, in {LINES:,} lines",
            Row(f"{what}: lost", {name: found[name].lost.total() for name in found}, at_most=0),
            Row(f"{what}: doubled", {name: found[name].doubled.total() for name in found}, at_most=0),
        )
