"""Takes a server away from one client, without touching the server."""

import contextlib
import socket
import struct
import threading
import time

from servers.process import HOST, reserve_port


def abort(connection):
    """Makes the coming close a reset, and wakes whichever thread is reading."""
    with contextlib.suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


class TcpProxy:
    """Forwards to a port on loopback. `cut` counts connections reset, and `held` writes held back."""

    def __init__(self, target_port):
        self.target_port = target_port
        self.port = reserve_port()
        self.address = f"{HOST}:{self.port}"
        self.bytes_per_second = None  # of each connection, towards the server
        self.connections = self.cut = self.held = 0
        self._requests_flow = threading.Event()
        self._replies_flow = threading.Event()
        self._lock = threading.Lock()
        self._clients = set()
        self._listener = self._acceptor = None
        self.up()

    def up(self):
        """Ends down() and freeze()."""
        self._requests_flow.set()
        self._replies_flow.set()
        if not self._listener:
            self._listener = socket.create_server((HOST, self.port))
            self._acceptor = threading.Thread(target=self._accept, args=[self._listener], daemon=True)
            self._acceptor.start()

    def down(self):
        """Resets all connections and refuses new ones."""
        if self._listener:
            abort(self._listener)
            self._acceptor.join()
            self._listener.close()
            self._listener = None
        self.reset()
        self._requests_flow.set()
        self._replies_flow.set()

    close = down

    def freeze(self, replies_only=False):
        """Connections stay open and go silent. With replies_only the server still gets the requests."""
        self._replies_flow.clear()
        if not replies_only:
            self._requests_flow.clear()

    def reset(self):
        """Resets the open connections, with whatever they were holding back, and returns their number."""
        with self._lock:
            clients, self._clients = self._clients, set()
            for client in clients:
                abort(client)
            self.cut += len(clients)
        return len(clients)

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with self._lock:
                    self._clients.add(client)
                    self.connections += 1
                threading.Thread(target=self._run, args=[client], daemon=True).start()

    def _run(self, client):
        with contextlib.suppress(OSError):
            self._serve(client)
        with self._lock:
            self._clients.discard(client)
            client.close()

    def _serve(self, client):
        with socket.create_connection((HOST, self.target_port)) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            requests, replies = self._streams(client, server)
            back = threading.Thread(target=self._pump, args=[replies, client, client], daemon=True)
            back.start()
            self._pump(requests, server, client)
            back.join()

    def _streams(self, client, server):
        return iter(lambda: client.recv(65536), b""), iter(lambda: server.recv(65536), b"")

    def _pump(self, chunks, target, client):
        with contextlib.suppress(OSError):
            for chunk in chunks:
                self._pass(client, len(chunk), reply=target is client)
                target.sendall(chunk)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def _pass(self, client, size, reply):
        """Returns when `size` bytes may go on."""
        flow = self._replies_flow if reply else self._requests_flow
        if not flow.is_set():
            self.held += 1
            flow.wait()
        if not reply and (rate := self.bytes_per_second):
            time.sleep(size / rate)
        if client not in self._clients:
            raise ConnectionResetError


class RedisProxy(TcpProxy):
    @property
    def url(self):
        return f"redis://{self.address}"
