"""Kafka to bulk requests, which a null endpoint counts."""

import json
import subprocess
from functools import partial

from harness.pipeline import Pipeline

from .. import logs
from ..lab import Lab, run_sink
from ..meter import Cost
from ..report import OURS, Row, ours
from ..shippers import LOGONCE, SHIPPERS, AgentJob, Shipper
from ..shippers.base import HOST_NAME
from .agent import add_feature, cpu_of

CPU = "Sink, CPU seconds per million lines"
# Each parser's layout, and what only a parsed document contains.
PARSERS = {
    "json": ("json", b'"worker-'),
    "logfmt": ("logfmt", b'"worker-'),
    "syslog": ("syslog", b'"node-7.example.org"'),
    "access": ("access", b'"GET"'),
    "pattern": ("plain", b'"worker-'),
}
FEATURES = [*PARSERS, "format: json", "records", "records with ids"]


def _records(events: list[str], ids: bool) -> list[str]:
    """What the peers' agents send."""
    origin = f'"host.name":"{HOST_NAME}","log.file.path":"/var/log/app/app.log"'
    return [
        f'{{"@timestamp":"2026-05-28T20:26:40.{n % 1000:03}Z",{origin},'
        + (f'"event":{{"id":"{n * 0x9E3779B97F4A7C15 % 2**64:016x}"}},' if ids else "")
        + f'"message":{json.dumps(event, ensure_ascii=False)}}}'
        for n, event in enumerate(events)
    ]


def _fill(shipper: Shipper, pipe: Pipeline, feature: str, events: list[str], records: bytes) -> None:
    if shipper is LOGONCE and not feature.startswith("records"):
        parser = "own" if feature == "pattern" else feature if feature in PARSERS else None
        shipper.agent(pipe, AgentJob(logs.write(pipe.logs, events), feature, parser)).once()
    else:
        command = [
            "kcat",
            "-b",
            pipe.kafka.address,
            "-P",
            "-t",
            pipe.topic,
            "-z",
            "lz4",
            "-X",
            "linger.ms=50",
        ]
        subprocess.run([*command, "-X", "queue.buffering.max.messages=10000000"], input=records, check=True)


def _index(lab: Lab, feature: str, events: list[str]) -> dict[str, Cost]:
    # A peer that parses gets the line by itself, which spares it an envelope.
    values = events if feature in PARSERS else _records(events, feature == "records with ids")
    records = logs.as_text(values).encode()

    def run(shipper: Shipper, pipe: Pipeline) -> Cost:
        _fill(shipper, pipe, feature, events, records)
        return run_sink(shipper, pipe, len(events), feature, PARSERS.get(feature, ("", b'"message"'))[1])

    return lab.each([shipper for shipper in SHIPPERS if feature in shipper.sink_features], feature, run)


def plain(lab: Lab) -> None:
    costs = _index(lab, "plain", lab.events())
    lab.plain_cpu["sink"] = costs[OURS].cpu_per_million
    lab.report.add(CPU, Row("plain lines", cpu_of(costs), times=10, charted=True))
    lab.report.add(
        "Sink, plain lines",
        Row("peak memory, MiB", {name: cost.mib for name, cost in costs.items()}, at_most=64),
        Row("thousand lines a second", {name: cost.thousands_per_second for name, cost in costs.items()}),
    )


def feature(name: str, lab: Lab) -> None:
    count = lab.lines // 2
    events = logs.generate(PARSERS[name][0], count) if name in PARSERS else lab.events(count=count)
    add_feature(lab, "sink", CPU, name, _index(lab, name, events))


def _lanes(lab: Lab, parser: str, events: list[str], at_least: float | None) -> None:
    copies = 8  # many files, so that the lanes get like shares

    def run(count: int, _: Shipper, pipe: Pipeline) -> Cost:
        for copy in range(copies):
            LOGONCE.agent(pipe, AgentJob(logs.write(pipe.logs / str(copy), events), parser="own")).once()
        return run_sink(LOGONCE, pipe, len(events) * copies, parser, b'"worker-', lanes=count)

    one, two = (lab.each([LOGONCE], f"lanes: {count}", partial(run, count))[OURS] for count in (1, 2))
    lab.report.add(
        f"Lanes, {parser}",
        Row("throughput of two lanes over one", ours(one.seconds / two.seconds), at_least=at_least),
        Row("cores that the sink got with one lane", ours(one.cpu / one.seconds)),
        Row("cores that the sink got with two", ours(two.cpu / two.seconds)),
    )


def lanes(lab: Lab) -> None:
    """With one pattern the broker and the endpoint are the limit, and with many the parser is."""
    _lanes(lab, "many patterns", lab.events(count=lab.lines // 8), at_least=1.8)
    _lanes(lab, "pattern", lab.events(count=lab.lines // 4), at_least=None)
