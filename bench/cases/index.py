"""With real OpenSearch: the cost of the whole pipeline, the index's size, and the speed of recovery."""

import time
from dataclasses import dataclass
from functools import partial

from harness.lines import compare
from harness.pipeline import Pipeline
from harness.programs import Program

from .. import logs
from ..lab import Lab, expect_documents
from ..meter import DeliveryError, cpu_seconds
from ..report import OURS, Row, ours
from ..shippers import LOGONCE, PEERS, AgentJob, Shipper, SinkJob


@dataclass
class Bill:
    cpu: dict[str, float]  # seconds per million lines, for each part
    index_bytes: float  # a line


def _server_cpu(pipe: Pipeline) -> dict[str, float]:
    servers = {"Kafka": pipe.stack.kafka, "Redis": pipe.stack.redis, "OpenSearch": pipe.stack.search}
    return {name: cpu_seconds(server.pid) for name, server in servers.items() if server.pid}


def _indexed_so_far(pipe: Pipeline) -> int:
    """Unlike a count, this forces no refresh."""
    time.sleep(0.3)
    stats = pipe.search.request("GET", f"/*{pipe.name}*/_stats/indexing")["_all"]["primaries"]
    return int(stats.get("indexing", {}).get("index_total", 0))


def _check_index(pipe: Pipeline, events: list[str]) -> None:
    if difference := compare(pipe.indexed(), events):
        raise DeliveryError(str(difference))


def _install_our_template(pipe: Pipeline) -> None:
    """The sink installs it with its first line."""
    pipe.write("first.log", ["a line"])
    LOGONCE.agent(pipe, AgentJob(pipe.logs)).once()
    LOGONCE.sink(pipe, SinkJob(pipe.search.url)).once()
    pipe.search.request("DELETE", f"/_data_stream/{pipe.index}")


def _bill(events: list[str], our_template: bool, shipper: Shipper, pipe: Pipeline) -> Bill:
    if our_template:
        _install_our_template(pipe)
    job = AgentJob(logs.write(pipe.logs / "all", events))
    before = _server_cpu(pipe)
    agent = shipper.agent(pipe, job).start()
    sink = shipper.sink(pipe, SinkJob(pipe.search.url, real_index=True)).start()
    expect_documents(sink, partial(_indexed_so_far, pipe), len(events))
    pipe.search.refresh(pipe.index)
    pipe.search.request("POST", f"/{pipe.index}/_flush")
    cpu = {name: seconds - before[name] for name, seconds in _server_cpu(pipe).items()}
    cpu["agent and sink"] = cpu_seconds(agent.pid) + cpu_seconds(sink.pid)
    agent.kill()
    sink.kill()

    pipe.search.request("POST", f"/{pipe.index}/_forcemerge?max_num_segments=1")
    _check_index(pipe, events)
    segments = pipe.search.request("GET", f"/_cat/segments/{pipe.index}?format=json&bytes=b")
    size = sum(int(segment["size"]) for segment in segments if segment["searchable"] == "true")
    return Bill({name: seconds * 1e6 / len(events) for name, seconds in cpu.items()}, size / len(events))


def pipeline(lab: Lab) -> None:
    events = lab.events(count=lab.lines * 2 // 5)
    both = [LOGONCE, *[peer for peer in PEERS if peer.sink_features][:1]]
    # A new JVM spends its first minute compiling.
    lab.each(both[::-1] * 3, "warm-up", partial(_bill, events, False))
    bills = lab.each(both, "pipeline", partial(_bill, events, False))
    alike = {OURS: bills[OURS], **lab.each(both[1:], "pipeline, our template", partial(_bill, events, True))}

    def totals(of: dict[str, Bill]) -> dict[str, float]:
        return {name: sum(bill.cpu.values()) for name, bill in of.items()}

    lab.report.add(
        "Whole pipeline, CPU seconds per million lines",
        Row("peer with ids and dynamic mapping", totals(bills), times=2),
        *(
            Row(f"of which {part}", {name: bills[name].cpu[part] for name in bills})
            for part in bills[OURS].cpu
        ),
        Row("peer with ids and our template", totals(alike)),
    )
    lab.report.add(
        "Index, bytes a line",
        Row("peer with dynamic mapping", {name: bill.index_bytes for name, bill in bills.items()}),
        Row("peer with our template", {name: bill.index_bytes for name, bill in alike.items()}),
    )


def _seconds(sink: Program, *arguments: str) -> float:
    started = time.monotonic()
    sink.run(*arguments, timeout=3600)
    return time.monotonic() - started


def recovery(lab: Lab) -> None:
    events = lab.events(count=lab.lines * 2 // 5)
    with lab.pipeline() as pipe:
        # One file, so that most of its blocks are older than those that the ledger remembers as done.
        pipe.write("app.log", events)
        LOGONCE.agent(pipe, AgentJob(pipe.logs)).once()
        sink = LOGONCE.sink(pipe, SinkJob(pipe.search.url))
        indexing = _seconds(sink, "--once")
        pipe.search.refresh(pipe.index)
        pipe.kafka.delete_group(pipe.group)
        repairs = {
            "recovery from lost offsets": _seconds(sink, "--once"),
            "replay": _seconds(sink, "replay", "--since", "1h"),
            "verify": _seconds(sink, "verify"),
        }
        _check_index(pipe, events)
    lab.report.add(
        "Repair, as a multiple of the speed of indexing",
        Row("indexing, thousand lines a second", ours(len(events) / indexing / 1000)),
        *(Row(what, ours(indexing / seconds), at_least=1) for what, seconds in repairs.items()),
    )
