"""The distribution's Redis, as a server or as a Sentinel."""

import socket
from collections.abc import Sequence
from pathlib import Path

from .process import HOST, Server


class Redis(Server):
    """Keeps nothing on disk unless `config`, a list of redis.conf lines, says so."""

    def __init__(
        self, home: Path, port: int | None = None, *, config: Sequence[str] = (), sentinel: bool = False
    ) -> None:
        super().__init__(home, port)
        self.url = f"redis://{HOST}:{self.port}"
        self.config = list(config)
        self.sentinel = sentinel

    def launch(self) -> None:
        self.home.mkdir(parents=True, exist_ok=True)
        lines = [f"bind {HOST}", f"port {self.port}", *([] if self.sentinel else ['save ""']), *self.config]
        path = self.home / "redis.conf"
        path.write_text("\n".join(lines) + "\n")
        self.spawn(["redis-server", path, *(["--sentinel"] if self.sentinel else [])])

    def answers(self) -> bool:
        with socket.create_connection((HOST, self.port), timeout=5) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(100).startswith((b"+PONG", b"-NOAUTH"))
