"""What every server shares: a folder, a port, and a process that a later command can find again."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

HOST = "127.0.0.1"
START_TIMEOUT = 300
# Below the kernel's ephemeral range, so that no outgoing connection takes the port of a stopped server.
PRIVATE_PORTS = range(20000, 32000)

_reservations: list[socket.socket] = []
S = TypeVar("S", bound="Server")


class ServerError(Exception):
    pass


def reserve_port(preferred: int | None = None) -> int:
    """Returns a free port that no other caller, in any process, gets while this process lives."""
    candidates = random.SystemRandom().sample(PRIVATE_PORTS, 500)
    for port in [preferred, *candidates] if preferred else candidates:
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0logonce-port-{port}")
            socket.create_server((HOST, port)).close()
        except OSError:
            reservation.close()
        else:
            _reservations.append(reservation)
            return port
    raise ServerError("cannot find a free port")


def _identity(pid: int) -> str | None:
    """Tells a live process from any later one with the same pid."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    if fields[0] == "Z" and fields[17] == "1":  # a zombie holds its ports until its last thread has gone
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{pid} {fields[19]} {boot}"


class Server:
    """One server process. All it writes lies in `home`, so stop() and start() keep its data."""

    def __init__(self, home: Path, port: int | None = None) -> None:
        self.home = home
        self.port = port or reserve_port()
        self.log_path = home / "server.log"
        self.detached = False
        self._pid_path = home / "pid"
        self._child: subprocess.Popen[bytes] | None = None

    def launch(self) -> None:
        """Starts the process without waiting for it."""
        raise NotImplementedError

    def answers(self) -> bool:
        raise NotImplementedError

    def spawn(
        self, command: Sequence[str | Path], env: Mapping[str, str] | None = None, user: int | None = None
    ) -> None:
        with self.log_path.open("ab") as log:
            self._child = subprocess.Popen(
                command,
                cwd=self.home,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=self.detached,
                user=user,
                group=user,
                extra_groups=None if user is None else [],
            )
        self._pid_path.write_text(_identity(self._child.pid) or "")

    @property
    def pid(self) -> int | None:
        """None unless the process is alive."""
        recorded = self._pid_path.read_text() if self._pid_path.exists() else ""
        if not recorded:
            return None
        pid = int(recorded.split()[0])
        return pid if _identity(pid) == recorded else None

    def wait_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        while self.pid and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                if self.answers():
                    return
            time.sleep(0.1)
        tail = "\n".join(self.log_path.read_text(errors="replace").splitlines()[-30:])
        raise ServerError(f"{type(self).__name__} did not start; {self.log_path} ends:\n{tail}")

    def start(self: S) -> S:
        if not self.pid:
            self.launch()
        self.wait_ready()
        return self

    def send_signal(self, number: int) -> None:
        if pid := self.pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def stop(self, number: int = signal.SIGTERM) -> None:
        self.send_signal(number)
        self.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + 60
        while self.pid:
            if time.monotonic() > deadline:
                self.send_signal(signal.SIGKILL)
            time.sleep(0.02)
        if self._child:
            self._child.wait()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)
