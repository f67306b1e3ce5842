"""Apache Kafka in KRaft mode: one broker that is its own controller, or a cluster."""

import base64
import socket
import struct
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import maven
from .process import HOST, Server, ServerError, reserve_port

VERSION = "4.1.2"

SETTINGS: dict[str, object] = {
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.num.partitions": 4,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.initial.task.delay.ms": 1000,
    "log.retention.check.interval.ms": 5000,
    "log.segment.delete.delay.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "num.network.threads": 2,
    "num.io.threads": 4,
}


def _install(folder: Path) -> None:
    maven.fetch_jars(folder, f"org.apache.kafka:kafka_2.13:{VERSION}", "org.slf4j:slf4j-simple:1.7.36")


class Kafka(Server):
    """A broker. `address` is its plaintext listener.

    `listeners` adds more, as {name: protocol} such as {"TLS": "SSL"}; `addresses[name]` tells where each is.
    `settings` go into server.properties, and `format_args` to the storage tool (--add-scram ...).
    """

    def __init__(
        self,
        home: Path,
        port: int | None = None,
        *,
        settings: Mapping[str, object] | None = None,
        listeners: Mapping[str, str] | None = None,
        format_args: Sequence[str] = (),
    ) -> None:
        super().__init__(home, port)
        self.address = f"{HOST}:{self.port}"
        self.protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.addresses = {name: f"{HOST}:{reserve_port()}" for name in self.protocols}
        self.addresses["PLAINTEXT"] = self.address
        self.settings = dict(settings or {})
        self.format_args = format_args
        self.node_id = 1
        self.peers = [self]
        self.cluster_id = base64.b64encode(uuid.uuid4().bytes, b"AB").decode().rstrip("=")

    def _properties(self) -> dict[str, object]:
        # The first node is the only controller: the others can then come and go without an election.
        controller = self.peers[0]
        listeners = {name: f"{name}://{address}" for name, address in self.addresses.items()}
        advertised = [listener for name, listener in listeners.items() if name != "CONTROLLER"]
        return {
            **SETTINGS,
            "node.id": self.node_id,
            "process.roles": "broker,controller" if self is controller else "broker",
            "controller.quorum.voters": f"1@{controller.addresses['CONTROLLER']}",
            "listeners": ",".join(listeners.values() if self is controller else advertised),
            "advertised.listeners": ",".join(advertised),
            "listener.security.protocol.map": ",".join(f"{k}:{v}" for k, v in self.protocols.items()),
            "log.dirs": self.home / "data",
            "default.replication.factor": len(self.peers),
            "offsets.topic.replication.factor": len(self.peers),
            "min.insync.replicas": len(self.peers) // 2 + 1,
            **self.settings,
        }

    def launch(self) -> None:
        jars = maven.cached(f"kafka-{VERSION}", _install)
        java = [str(maven.java_home() / "bin/java"), *maven.FRUGAL_JVM, "-cp", f"{jars}/*"]
        java += [
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dorg.slf4j.simpleLogger.showDateTime=true",
        ]
        self.home.mkdir(parents=True, exist_ok=True)
        config = self.home / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self._properties().items()))
        if not (self.home / "data/meta.properties").exists():
            tool = [*java, *maven.SHORT_LIVED_JVM, "kafka.tools.StorageTool", "format"]
            tool += ["-t", self.cluster_id, "-c", str(config), *self.format_args]
            result = subprocess.run(tool, capture_output=True, text=True, check=False)
            if result.returncode:
                raise ServerError(f"cannot format Kafka's storage:\n{result.stdout}{result.stderr}")
        sizing = ["-Xms256m", "-Xmx1g"] if self.detached else ["-Xmx512m", *maven.SHORT_LIVED_JVM]
        self.spawn([*java, *sizing, "kafka.Kafka", config])

    def answers(self) -> bool:
        """True once the broker lists itself in a Metadata (version 1, no topics) reply."""
        request = struct.pack(">hhihi", 3, 1, 0, -1, 0)
        with socket.create_connection((HOST, self.port), timeout=5) as connection:
            connection.sendall(struct.pack(">i", len(request)) + request)
            return struct.pack(">i", self.port) in connection.recv(65536)


class KafkaCluster:
    """Brokers that replicate every topic. brokers[0] is also the controller, so it should stay up."""

    def __init__(self, home: Path, size: int = 3, settings: Mapping[str, object] | None = None) -> None:
        self.brokers = [Kafka(home / f"broker-{n + 1}", settings=settings) for n in range(size)]
        for node_id, broker in enumerate(self.brokers, 1):
            broker.node_id = node_id
            broker.peers = self.brokers
            broker.cluster_id = self.brokers[0].cluster_id
        self.address = ",".join(broker.address for broker in self.brokers)

    def start(self) -> "KafkaCluster":
        for broker in self.brokers:
            if not broker.pid:
                broker.launch()
        for broker in self.brokers:
            broker.wait_ready()
        return self

    def kill(self) -> None:
        for broker in self.brokers:
            broker.kill()
