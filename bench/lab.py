"""What the cases share: inputs, a pipeline for each run, and the two basic measurements."""

import contextlib
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from harness.lines import compare
from harness.pipeline import Pipeline
from harness.programs import Program

from . import logs
from .meter import Cost, DeliveryError, cost_of, settle
from .null_bulk import NullBulk
from .report import Report
from .shippers import LOGONCE, AgentJob, Shipper, SinkJob

PARTITIONS = 4
T = TypeVar("T")


class Lab:
    def __init__(self, home: Path, lines: int, corpus: Path | None) -> None:
        self.home = home
        self.lines = lines
        self.report = Report()
        self.plain_cpu: dict[str, float] = {}  # logonce's, for "agent" and "sink"
        self._events = {"plain": logs.from_corpus(corpus, lines)} if corpus else {}

    def events(self, layout: str = "plain", count: int | None = None) -> list[str]:
        count = count or self.lines
        if len(self._events.get(layout, [])) < count:
            self._events[layout] = logs.generate(layout, count)
        return self._events[layout][:count]

    @contextlib.contextmanager
    def folder(self) -> Iterator[Path]:
        path = Path(tempfile.mkdtemp(dir=self.home))
        try:
            yield path
        finally:
            shutil.rmtree(path)

    @contextlib.contextmanager
    def pipeline(self, **topic_config: str) -> Iterator[Pipeline]:
        with self.folder() as home, contextlib.closing(Pipeline(home)) as pipe:
            pipe.kafka.create_topic(pipe.topic, PARTITIONS, topic_config)
            yield pipe

    def each(
        self, shippers: Iterable[Shipper], what: str, run: Callable[[Shipper, Pipeline], T]
    ) -> dict[str, T]:
        """Runs them in turn. A peer that fails has no figure, and the report says why."""
        results = {}
        for shipper in shippers:
            started = time.monotonic()
            try:
                with self.pipeline() as pipe:
                    results[shipper.name] = run(shipper, pipe)
            except DeliveryError as error:
                if shipper is LOGONCE:
                    raise
                print(error, file=sys.stderr)
                self.report.notes.append(
                    f"{what}: {shipper.name} has no figure: {str(error).splitlines()[0]}"
                )
            print(f"  {what}, {shipper.name}: {time.monotonic() - started:.1f} s", file=sys.stderr)
        return results


def broker_bytes(pipe: Pipeline) -> int:
    """The broker stores batches as they came over the wire."""
    return sum(segment.stat().st_size for segment in pipe.stack.kafka.home.glob(f"data/{pipe.topic}-?/*.log"))


def wait_for_topic(agent: Program, pipe: Pipeline, quiet: float) -> float:
    """Watches the broker's files, since asking it would take CPU time from the run."""
    return settle(agent, lambda: broker_bytes(pipe), sys.maxsize, quiet)


def run_agent(shipper: Shipper, pipe: Pipeline, job: AgentJob, events: list[str], lines: int = 0) -> Cost:
    """Measures from the start until the topic holds exactly `events`."""
    agent = shipper.agent(pipe, job)
    started = time.monotonic()
    agent.start()
    for quiet in (2.5 if job.feature == "multiline" else 0.5, 3, 10):
        before = broker_bytes(pipe)
        cost = cost_of(agent, lines or len(events), wait_for_topic(agent, pipe, quiet) - started)
        cost.broker_bytes = broker_bytes(pipe)
        arrived = shipper.produced(pipe, job.feature)
        if len(arrived) >= len(events) or cost.broker_bytes == before:
            break
    if sorted(arrived) != sorted(events):
        difference = compare(arrived, events)
        # Dropping a peer for a few wrong lines would flatter us.
        if shipper is LOGONCE or difference.lost.total() > len(events) / 100:
            raise DeliveryError(f"{difference}\n{agent.log[-2000:]}")
        cost.flaw = f"{difference.lost.total()} of {len(events):,} events were missing or garbled"
    agent.kill()
    return cost


def expect_documents(sink: Program, count: Callable[[], int], lines: int) -> float:
    finished = settle(sink, count, lines, quiet=15)
    if count() != lines:
        raise DeliveryError(f"{count()} documents arrived for {lines} lines\n{sink.log[-2000:]}")
    return finished


def run_sink(
    shipper: Shipper, pipe: Pipeline, lines: int, feature: str = "plain", shows: bytes = b"", lanes: int = 0
) -> Cost:
    """Measures until the null endpoint has counted `lines`. A document must contain `shows`."""
    with NullBulk() as endpoint:
        sink = shipper.sink(pipe, SinkJob(endpoint.url, feature))
        if lanes:
            sink.configure(lanes=lanes)
        sink.start()
        # Joining the group is mostly waiting, so the rate is taken from the first request on.
        first = settle(sink, lambda: endpoint.documents, 1)
        finished = expect_documents(sink, lambda: endpoint.documents, lines)
        cost = cost_of(sink, lines, finished - first)
        sink.kill()
    if shows not in endpoint.last_document:
        raise DeliveryError(f"a document lacks {shows!r}: {endpoint.last_document!r}")
    return cost
