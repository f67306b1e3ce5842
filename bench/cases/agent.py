"""Files to Kafka: plain lines, then each feature."""

import re
from dataclasses import replace

from .. import logs
from ..lab import Lab, run_agent, run_sink
from ..meter import Cost
from ..report import OURS, Row, ours
from ..shippers import LOGONCE, PEERS, SHIPPERS, AgentJob, Shipper

CPU = "Agent, CPU seconds per million lines"
OTHER = "Agent, plain lines"
# The layout of each feature's log.
FEATURES = {
    "multiline": "java",
    "container": "plain",
    "gzip": "plain",
    "utf-16": "plain",
    "gbk": "non-ascii",
    "redaction": "plain",
    "format: json": "plain",
}


def _ship(lab: Lab, shippers: list[Shipper], job: AgentJob, events: list[str]) -> dict[str, Cost]:
    lines = sum(event.count("\n") + 1 for event in events)
    able = [shipper for shipper in shippers if job.feature in shipper.agent_features]
    costs = lab.each(able, job.feature, lambda shipper, pipe: run_agent(shipper, pipe, job, events, lines))
    lab.report.notes += [f"{job.feature}, {name}: {cost.flaw}." for name, cost in costs.items() if cost.flaw]
    return costs


def cpu_of(costs: dict[str, Cost]) -> dict[str, float]:
    return {name: cost.cpu_per_million for name, cost in costs.items()}


def _bytes_of(costs: dict[str, Cost]) -> dict[str, float]:
    return {name: cost.broker_bytes / cost.lines for name, cost in costs.items()}


def warm_up(lab: Lab) -> None:
    """A new broker compiles its code on the cores that the first shipper is measured on."""
    events = lab.events(count=lab.lines // 2)
    with lab.pipeline() as pipe:
        job = AgentJob(logs.write(pipe.logs, events))
        for _ in range(8):
            LOGONCE.agent(pipe, job).once()
        run_sink(LOGONCE, pipe, len(events))  # the other rounds are duplicates
        _ship(lab, PEERS[:1], job, events)


def plain(lab: Lab) -> None:
    events = lab.events()
    with lab.folder() as folder:
        costs = _ship(lab, SHIPPERS, AgentJob(logs.write(folder, events)), events)
    lab.plain_cpu["agent"] = costs[OURS].cpu_per_million
    lab.report.add(CPU, Row("plain lines", cpu_of(costs), times=10, charted=True))
    lab.report.add(
        OTHER,
        Row("peak memory, MiB", {name: cost.mib for name, cost in costs.items()}, at_most=16),
        Row("of which program and libraries", {name: cost.mapped_mib for name, cost in costs.items()}),
        Row("thousand lines a second", {name: cost.thousands_per_second for name, cost in costs.items()}),
        Row("bytes a line to Kafka", _bytes_of(costs), times=2),
    )
    fewer = events[: lab.lines // 4]
    with lab.folder() as folder:
        job = AgentJob(logs.write(folder, fewer))
        bare = {OURS: costs[OURS], **_ship(lab, PEERS, replace(job, feature="bare"), fewer)}
        zstd = {OURS: costs[OURS], **_ship(lab, PEERS, replace(job, codec="zstd"), fewer)}
    lab.report.add(OTHER, Row("bytes a line, peers using zstd too", _bytes_of(zstd), times=2))
    lab.report.add(
        CPU,
        Row("peers using zstd too", cpu_of(zstd), charted=True),
        Row("peers without host and path", cpu_of(bare), charted=True),
    )


def add_feature(lab: Lab, program: str, section: str, feature: str, costs: dict[str, Cost]) -> None:
    lab.report.add(section, Row(feature, cpu_of(costs), times=3, charted=True))
    if program in lab.plain_cpu:
        times = costs[OURS].cpu_per_million / lab.plain_cpu[program]
        lab.report.add(
            "Features, as a multiple of our plain path", Row(f"{program}: {feature}", ours(times), at_most=4)
        )


def feature(name: str, lab: Lab) -> None:
    count = lab.lines // (4 if name == "multiline" else 2)  # a trace has many lines
    # The other features rest on how generated lines look.
    events = (
        lab.events(count=count) if name in ("gzip", "format: json") else logs.generate(FEATURES[name], count)
    )
    with lab.folder() as folder:
        job = AgentJob(logs.write(folder, events, name), name)
        if name == "redaction":
            events = re.sub(logs.SECRET, "[REDACTED]", "\n".join(events)).split("\n")
        add_feature(lab, "agent", CPU, name, _ship(lab, SHIPPERS, job, events))
