"""Many files, and inputs of other sizes and shapes."""

import contextlib
import shutil
import time
from pathlib import Path

from harness.lines import append
from harness.pipeline import Pipeline
from harness.programs import Program
from harness.waiting import wait_until

from .. import logs
from ..lab import Lab, broker_bytes, run_sink, wait_for_topic
from ..meter import Cost, DeliveryError, cost_of, cpu_seconds, resident_mib
from ..report import Row, ours
from ..shippers import LOGONCE, SHIPPERS, AgentJob

IDLE_FILES = 5000
IDLE_SECONDS = 30  # includes one of logonce's rescans
MANY_FILES = 100_000
SHRINKS_WITHIN = 90


def one_line_files(folder: Path, count: int) -> list[Path]:
    paths = [folder / f"{number}.log" for number in range(count)]
    for path in paths:
        path.write_text(f"the first line of {path.name}\n")
    return paths


def with_descriptors(program: Program, limit: int) -> Program:
    program.wrapper = ["prlimit", f"--nofile={limit}"]
    return program


def _records(pipe: Pipeline) -> int:
    return sum(pipe.kafka.end_offsets(pipe.topic).values())


def idle(lab: Lab) -> None:
    """The agents idle side by side, which saves time and cannot disturb them."""
    with lab.folder() as folder, contextlib.ExitStack() as pipes:
        one_line_files(folder, IDLE_FILES)
        agents = {}
        for shipper in SHIPPERS:
            pipe = pipes.enter_context(lab.pipeline())
            agents[shipper.name] = with_descriptors(shipper.agent(pipe, AgentJob(folder)), 16384).start()
            wait_until(lambda pipe=pipe: _records(pipe) >= IDLE_FILES, f"{shipper.name} to read the files")
        time.sleep(3)
        before = {name: cpu_seconds(agent.pid) for name, agent in agents.items()}
        time.sleep(IDLE_SECONDS)
        busy = {name: (cpu_seconds(agents[name].pid) - before[name]) / IDLE_SECONDS * 100 for name in agents}
        mib = {name: resident_mib(agent.pid, "VmRSS") for name, agent in agents.items()}
    lab.report.add(
        f"{IDLE_FILES:,} idle files",
        Row("memory, MiB", mib, at_most=20),
        Row("% of a core", busy, at_most=0.1),
    )


def _state_mib(agent: Program) -> float:
    return sum(path.stat().st_size for path in Path(agent.config["state_dir"]).iterdir()) / 2**20


def many(lab: Lab) -> None:
    with lab.pipeline() as pipe:
        paths = one_line_files(pipe.logs, MANY_FILES)
        agent = with_descriptors(LOGONCE.agent(pipe, AgentJob(pipe.logs)), 1024).start()
        wait_until(lambda: _records(pipe) >= MANY_FILES, "every file's line")
        first = cost_of(agent, MANY_FILES, 0)
        agent.stop()
        full = _state_mib(agent)

        append(paths[len(paths) // 2], ["written while stopped"])
        before, started = broker_bytes(pipe), time.monotonic()
        agent.start()
        while broker_bytes(pipe) == before and time.monotonic() - started < 60:
            time.sleep(0.01)
        delay = time.monotonic() - started
        wait_for_topic(agent, pipe, quiet=2)
        if (count := _records(pipe)) != MANY_FILES + 1:
            raise DeliveryError(f"{count} records arrived for {MANY_FILES + 1} lines")

        for path in paths:
            path.unlink()
        with contextlib.suppress(AssertionError):  # the row shows it
            wait_until(lambda: _state_mib(agent) < full / 10, timeout=SHRINKS_WITHIN)
        time.sleep(3)  # for the last rows
        lab.report.add(
            f"{MANY_FILES:,} files, 1,024 descriptors",
            Row("peak memory, MiB", ours(max(first.mib, resident_mib(agent.pid))), at_most=100),
            Row("CPU seconds for the first pass", ours(first.cpu)),
            Row("seconds from a restart to a new line", ours(delay), at_most=5),
            Row("state, MiB", ours(full)),
            Row("% of it left once the files are gone", ours(_state_mib(agent) / full * 100), at_most=10),
        )


def _through(lab: Lab, events: list[str], copies: int = 1) -> tuple[Cost, Cost, float]:
    """Returns the agent's cost, the sink's, and the gigabytes of the input."""
    with lab.pipeline() as pipe:
        originals = list(logs.write(pipe.logs, events).iterdir())
        for path in originals:
            for copy in range(1, copies):
                shutil.copy(path, path.with_stem(f"{path.stem}-{copy}"))
        gigabytes = sum(path.stat().st_size for path in pipe.logs.iterdir()) / 1e9
        agent = LOGONCE.agent(pipe, AgentJob(pipe.logs)).start()
        wait_for_topic(agent, pipe, quiet=1.5)
        cost = cost_of(agent, len(events) * copies, 0)
        return cost, run_sink(LOGONCE, pipe, cost.lines), gigabytes


def shapes(lab: Lab) -> None:
    plain = lab.events()
    inputs = {
        "plain lines": (plain, 1),
        "ten times as many": (plain, 10),
        "lines of 20 bytes": (logs.generate("short", lab.lines // 4), 8),
        "lines of 10 KiB": ([" ".join(plain[at : at + 64]) for at in range(0, len(plain), 64)], 1),
        "non-ASCII lines": (logs.generate("non-ascii", lab.lines // 4), 4),
    }
    for what, (events, copies) in inputs.items():
        agent, sink, gigabytes = _through(lab, events, copies)
        for program, cost, limit in (("agent", agent, 16), ("sink", sink, 64)):
            lab.report.add(
                "Other inputs, CPU seconds per GB", Row(f"{program}: {what}", ours(cost.cpu / gigabytes))
            )
            lab.report.add("Other inputs, peak MiB", Row(f"{program}: {what}", ours(cost.mib), at_most=limit))
