"""One test's share of the stack: its own names, folders, programs, proxies and private servers."""

import contextlib
import secrets
import tempfile
from pathlib import Path

import redis
from servers.kafka import Kafka, KafkaCluster
from servers.redis import Redis
from servers.search import OpenSearch
from servers.stack import Stack

from .http_proxy import HttpProxy
from .kafka import KafkaClient
from .kafka_proxy import KafkaProxy
from .lines import append, assert_same_lines, compare
from .programs import Program, merged
from .records import events_of
from .search import Search
from .tcp_proxy import RedisProxy
from .waiting import DEADLINE, wait_until

# A killed sink keeps its partitions for this long.
QUICK_GROUP = {"session.timeout.ms": 6000, "heartbeat.interval.ms": 500}


class Pipeline:
    """close() removes every topic, group, index, template and ledger key whose name contains `name`."""

    def __init__(self, home, name=None):
        self.stack = Stack.running()
        self.home = home
        self.name = name or f"t{secrets.token_hex(6)}"
        self.topic = self.group = self.name
        self.index = f"logs-{self.name}-default"
        self.logs = home / "logs"
        self.logs.mkdir(parents=True)
        self.written = []
        self.programs = []
        self.kafka = KafkaClient(self.stack.kafka.address)
        self.redis = redis.Redis.from_url(self.stack.redis.url)
        self.search = Search(self.stack.search.url)
        self._cleanup = contextlib.ExitStack()
        self._folders = 0

    # Programs. Keyword arguments are merged into the config; `source` is merged into its one source.

    def agent(self, source=None, **overrides):
        home = self._folder("agent")
        config = {
            "state_dir": home / "state",
            "kafka": {"brokers": self.kafka.address.split(","), "topic": self.topic},
            "sources": [merged({"name": "app", "paths": [self.logs]}, source or {})],
        }
        return self._program("logonce-agent", home, merged(config, overrides))

    def sink(self, **overrides):
        config = {
            "kafka": {
                "brokers": self.kafka.address.split(","),
                "group": self.group,
                "topics": [self.topic],
                "properties": QUICK_GROUP,
            },
            "redis": {"url": self.stack.redis.url},
            "elasticsearch": {"urls": [self.search.url], "index": self.index},
        }
        return self._program("logonce-sink", self._folder("sink"), merged(config, overrides))

    def _program(self, name, home, config):
        self.programs.append(Program(name, home, config))
        return self.programs[-1]

    def _folder(self, kind):
        self._folders += 1
        return self.home / f"{kind}-{self._folders}"

    # Lines in, lines out

    def write(self, name, lines, end="\n"):
        """Appends to a file under `logs`, adds the lines to `written`, and returns the path."""
        self.written += append(self.logs / name, lines, end)
        return self.logs / name

    def events(self, topic=None):
        return [event for record in self.kafka.records(topic or self.topic) for event in events_of(record)]

    def produced(self, topic=None):
        return [event.text for event in self.events(topic)]

    def hits(self, query=None):
        return list(self.search.hits(f"*{self.name}*", query))

    def documents(self, query=None):
        return [hit["_source"] for hit in self.hits(query)]

    def indexed(self):
        return [
            hit["_source"].get("message") for hit in self.search.hits(f"*{self.name}*", source=["message"])
        ]

    def count(self):
        return self.search.count(f"*{self.name}*")

    def wait_produced(self, lines=None, timeout=DEADLINE):
        """Waits until the topic has all of `lines` (default: `written`), and asserts that it has no more."""
        lines = self.written if lines is None else lines
        self._wait_for(lambda: not compare(self.produced(), lines).lost, self.produced, lines, timeout)

    def wait_indexed(self, lines=None, timeout=DEADLINE):
        """The same for the index. To catch a late duplicate too, call wait_consumed() first."""
        lines = self.written if lines is None else lines
        self._wait_for(lambda: self.count() >= len(lines), self.indexed, lines, timeout)

    def wait_consumed(self, timeout=DEADLINE):
        """Waits until the group has committed all that the topic holds."""
        wait_until(
            lambda: self._alive() and not self.kafka.lag(self.group, self.topic), "the commits", timeout
        )

    def _wait_for(self, enough, arrived, lines, timeout):
        wait_until(
            lambda: enough() or not self._alive(), lambda: f"lines: {compare(arrived(), lines)}", timeout
        )
        assert_same_lines(arrived(), lines)

    def _alive(self):
        for program in self.programs:
            if program.process and program.process.poll():
                program.assert_running()
        return True

    # Proxies, in front of the stack's server unless given another

    def kafka_proxy(self, server=None):
        return self._closing(KafkaProxy((server or self.stack.kafka).port))

    def redis_proxy(self, server=None):
        return self._closing(RedisProxy((server or self.stack.redis).port))

    def search_proxy(self, server=None, tls=None):
        return self._closing(HttpProxy((server or self.stack.search).port, tls))

    def _closing(self, proxy):
        self._cleanup.callback(proxy.close)
        return proxy

    # Private servers, started. The options are those of the classes in scripts/servers.

    def private_redis(self, **options):
        return self._started(Redis(self._folder("redis"), **options))

    def private_kafka(self, size=1, **options):
        """Returns a Kafka, or a KafkaCluster. `kafka`, and programs made from now on, use it."""
        home = self._folder("kafka")
        server = self._started(Kafka(home, **options) if size == 1 else KafkaCluster(home, size, **options))
        self.kafka = KafkaClient(server.address)
        return server

    def private_search(self, product=OpenSearch, **options):
        """`search`, and sinks made from now on, use it."""
        home = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="logonce-search-")))
        home.chmod(0o755)
        server = self._started(product(home, **options))
        self.search = Search(server.url, server.headers)
        return server

    def _started(self, server):
        self._cleanup.callback(server.kill)
        return server.start()

    def close(self, keep_data=False):
        """Fails if any program crashed or drew a sanitizer report."""
        with self._cleanup:
            faults = [fault for program in self.programs for fault in program.close()]
        if not keep_data:
            self.remove_data()
        assert not faults, "\n".join(faults)

    def remove_data(self):
        KafkaClient(self.stack.kafka.address).delete_all(self.name)
        Search(self.stack.search.url).delete_all(f"*{self.name}*")
        self.forget_ledger()

    def forget_ledger(self):
        """Deletes this pipeline's keys from the stack's Redis, and returns how many there were."""
        keys = list(self.redis.scan_iter(f"*{self.name}*", count=10000))
        return self.redis.unlink(*keys) if keys else 0
