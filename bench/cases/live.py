"""Files that are written while the shipper runs."""

import contextlib
import re
import resource
import time
from collections.abc import Iterator
from dataclasses import dataclass
from io import FileIO

from harness.lines import compare
from harness.pipeline import Pipeline

from ..lab import Lab, expect_documents, wait_for_topic
from ..meter import DeliveryError, cpu_seconds, pace
from ..null_bulk import NullBulk
from ..report import Row, ours
from ..shippers import SHIPPERS, AgentJob, Shipper, SinkJob
from .scale import one_line_files, with_descriptors

TRICKLE_FILES = 1000
TRICKLE_SECONDS = 8
TICKS = 200  # a second, each writing to its share of the files
QUIET_FILES = 25
QUIET_LINES = 150


@contextlib.contextmanager
def _appending(pipe: Pipeline, count: int) -> Iterator[list[FileIO]]:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with contextlib.ExitStack() as files:
        yield [files.enter_context(FileIO(path, "a")) for path in one_line_files(pipe.logs, count)]


def _redis_calls(pipe: Pipeline) -> int:
    """Those that a client sent, not those that its scripts made."""
    stats = pipe.redis.info("commandstats")
    return sum(stats.get(f"cmdstat_{name}", {}).get("calls", 0) for name in ("eval", "evalsha"))


def _usage(pipe: Pipeline, pids: dict[str, int]) -> dict[str, float]:
    records = sum(pipe.kafka.end_offsets(pipe.topic).values())
    return {"records": records, "calls": _redis_calls(pipe)} | {
        name: cpu_seconds(pids[name]) for name in pids
    }


def trickle(lab: Lab) -> None:
    per_second = TRICKLE_FILES * 10
    share = per_second // TICKS
    lines = [f"{event}\n".encode() for event in lab.events(count=per_second * TRICKLE_SECONDS)]

    def run(shipper: Shipper, pipe: Pipeline) -> dict[str, float]:
        def tick(number: int) -> None:
            for at in range(number * share, (number + 1) * share):
                files[at % TRICKLE_FILES].write(lines[at])

        with _appending(pipe, TRICKLE_FILES) as files, NullBulk() as endpoint:
            agent = with_descriptors(shipper.agent(pipe, AgentJob(pipe.logs, busy=True)), 16384).start()
            pids = {"agent": agent.pid, "Kafka": pipe.stack.kafka.pid, "Redis": pipe.stack.redis.pid}
            if shipper.sink_features:
                sink = shipper.sink(pipe, SinkJob(endpoint.url)).start()
                pids["sink"] = sink.pid
                expect_documents(sink, lambda: endpoint.documents, TRICKLE_FILES)
            wait_for_topic(agent, pipe, quiet=1)
            before = _usage(pipe, pids)
            pace(len(lines) // share, 1 / TICKS, tick)
            wait_for_topic(agent, pipe, quiet=1.5)  # syslog-ng polls once a second
            if shipper.sink_features:
                expect_documents(sink, lambda: endpoint.documents, TRICKLE_FILES + len(lines))
            used = {name: (value - before[name]) / len(lines) for name, value in _usage(pipe, pids).items()}
        if (count := len(shipper.produced(pipe))) != TRICKLE_FILES + len(lines):
            raise DeliveryError(f"{count} events arrived for {TRICKLE_FILES + len(lines)} lines")
        return used

    results = lab.each(SHIPPERS, "trickle", run)

    def figures(part: str, factor: float) -> dict[str, float]:
        return {name: used[part] * factor for name, used in results.items() if used.get(part)}

    lab.report.add(
        "1,000 files of 10 lines a second, CPU seconds per million lines",
        *(Row(part, figures(part, 1e6), times=2, charted=True) for part in ("agent", "sink")),
        Row("Kafka", figures("Kafka", 1e6)),
        Row("Redis", ours(results["logonce"]["Redis"] * 1e6)),
        Row("records per thousand lines", figures("records", 1000)),
        Row("Redis calls per thousand lines", ours(results["logonce"]["calls"] * 1000)),
    )


@dataclass
class Delays:
    after_quiet: list[float]
    steady: list[float]


def _delays(shipper: Shipper, lab: Lab) -> Delays:
    """From just before the write to the broker's own stamp, which is rounded up to the millisecond."""
    with (
        lab.pipeline(**{"message.timestamp.type": "LogAppendTime"}) as pipe,
        _appending(pipe, QUIET_FILES) as files,
    ):
        agent = shipper.agent(pipe, AgentJob(pipe.logs)).start()
        wait_for_topic(agent, pipe, quiet=1.5)

        def write(kind: str, file: FileIO) -> None:
            pipe.written.append(f"{kind} at {time.time() * 1000:.3f}")
            file.write(f"{pipe.written[-1]}\n".encode())

        pace(QUIET_LINES, 1 / QUIET_FILES, lambda number: write("quiet", files[number % QUIET_FILES]))
        pace(1000, 0.002, lambda number: write("steady", files[number % 5]))
        wait_for_topic(agent, pipe, quiet=1.5)
        stamps = {
            line.decode(): record.timestamp + 1
            for record in pipe.kafka.records(pipe.topic)
            for line in re.findall(rb"\w+ at [\d.]+", record.value)
        }
        if difference := compare(list(stamps), pipe.written):
            raise DeliveryError(f"{shipper.name}: {difference}")

    def of(kind: str) -> list[float]:
        return sorted(
            stamp - float(line.split()[-1]) for line, stamp in stamps.items() if line.startswith(kind)
        )

    return Delays(of("quiet"), of("steady"))


def latency(lab: Lab) -> None:
    delays = {shipper.name: _delays(shipper, lab) for shipper in SHIPPERS}

    def after_quiet(percent: int) -> dict[str, float]:
        return {name: found.after_quiet[QUIET_LINES * percent // 100] for name, found in delays.items()}

    lab.report.add(
        "From the write to the broker, ms",
        Row("median after a quiet second", after_quiet(50)),
        Row("p99 after a quiet second", after_quiet(99), at_most=10),
        Row("worst of all", {name: max(d.after_quiet + d.steady) for name, d in delays.items()}, at_most=300),
    )
