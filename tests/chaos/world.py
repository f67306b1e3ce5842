"""One round's agents, sinks and logs. Every program reaches every server through proxies of its own."""

import time
from dataclasses import dataclass

from harness import Pipeline, compare
from harness.kafka import KafkaClient
from harness.programs import Program

from .logs import FORMATS, Log, Writer

PARTITIONS = 4
# No line for this long, with all faults over, counts as needing an operator.
STALL = 120

RENAME = {}
DATED = {"dated": True, "compress": True}
GZIP = {"compress": True}
COPY = {"copy_truncate": True, "compress": True}


@dataclass
class Plan:
    glob: str
    rotations: dict  # by format
    record_format: str = "blocks"
    share: float = 1  # of the lines
    # Only where the glob names every generation and none is copied or compressed: a stated limit.
    may_lose_state: bool = False


PLANS = [
    Plan("app.log*", {"plain": RENAME, "java": RENAME, "filtered": RENAME}, may_lose_state=True),
    Plan("app.log", {"plain": COPY, "crlf": GZIP, "cri": DATED, "utf16": RENAME}),
    Plan("app.log*", {"plain": COPY, "json": GZIP, "java": DATED}, record_format="json", share=0.2),
]


@dataclass(eq=False)
class Member:
    name: str
    program: Program
    kafka: list  # a proxy for each broker
    plan: Plan | None = None
    redis: object = None
    search: list | None = None  # a proxy for each URL


class World:
    def __init__(self, home, cluster, rng, rate):
        self.pipe = Pipeline(home)
        self.cluster = cluster
        self.pipe.kafka = KafkaClient(cluster.address)
        self.redis = self.pipe.private_redis()
        self.logs = {}  # the rotation of each
        self.agents = [self._agent(f"agent{n}", plan, rng) for n, plan in enumerate(PLANS, 1)]
        self.sinks = [self._sink("sink1", {"group.instance.id": "static"}), self._sink("sink2", {})]
        self.members = self.agents + self.sinks
        self.writer = Writer(list(self.logs), rate, self._indexed)

    def _indexed(self):
        """Without a refresh, which would do the sinks' work for them."""
        return self.pipe.search.request("GET", f"/{self.pipe.index}/_count", allow=[503]).get("count", 0)

    def _kafka_proxies(self):
        proxies = [self.pipe.kafka_proxy(broker) for broker in self.cluster.brokers]
        for proxy in proxies:
            proxy.peers = proxies
        return proxies

    def _agent(self, name, plan, rng):
        sources = []
        for form, rotation in plan.rotations.items():
            folder = self.pipe.logs / name / form
            self.logs[Log(folder / "app.log", FORMATS[form], rng.random(), plan.share)] = rotation
            sources.append({"name": form, "paths": [folder / plan.glob], **FORMATS[form].source})
        proxies = self._kafka_proxies()
        kafka = {"brokers": [proxy.address for proxy in proxies], "format": plan.record_format}
        return Member(name, self.pipe.agent(sources=sources, kafka=kafka), proxies, plan)

    def _sink(self, name, properties):
        kafka, redis = self._kafka_proxies(), self.pipe.redis_proxy(self.redis)
        search = [self.pipe.search_proxy() for _ in range(2)]
        program = self.pipe.sink(
            kafka={"brokers": [proxy.address for proxy in kafka], "properties": properties},
            redis={"url": redis.url},
            elasticsearch={"urls": [proxy.url for proxy in search], "timeout": "7s"},
        )
        return Member(name, program, kafka, redis=redis, search=search)

    def start(self):
        """Returns once every log has been seen: an agent leaves alone what was rotated before it ran."""
        self.pipe.kafka.create_topic(self.pipe.topic, PARTITIONS)
        for log in self.logs:
            log.write(20)
        for member in self.members:
            member.program.start()
        if not self.catch_up():
            raise AssertionError(
                f"the first lines did not arrive: {compare(self.pipe.indexed(), self.written())}"
            )
        self.writer.start()

    def written(self):
        return [message for log in self.logs for message in log.messages]

    def catch_up(self):
        """With the writer at rest, waits for as many documents as lines. False if delivery stalls."""
        for log in self.logs:
            log.write(0)
        wanted = sum(len(log.messages) for log in self.logs)
        best, moved = 0, time.monotonic()
        while (count := self.pipe.count()) < wanted:
            for member in self.members:
                member.program.assert_running()
            if count > best:
                best, moved = count, time.monotonic()
            elif time.monotonic() - moved > STALL:
                return False
            time.sleep(0.5)
        return True

    def finish(self):
        """Returns the difference between logs and index, once nothing more can arrive."""
        self.writer.finish()
        stalled = not self.catch_up()
        for agent in self.agents:
            agent.program.stop()
            agent.program.once(timeout=10 * STALL)
        self.pipe.wait_consumed(timeout=5 * STALL)
        for sink in self.sinks:
            sink.program.stop()
        difference = compare(self.pipe.indexed(), self.written())
        assert difference or not stalled, "delivery stalled, and went on only when the agents were restarted"
        return difference

    def close(self, keep_data):
        self.writer.finish()
        for log in self.logs:
            log.close()
        self.pipe.close(keep_data)
