"""Stands in front of the search server and lets a test tamper with single requests.

A fault is a function from a Request to the Reply to give, or to None for "forward it as usual".
Ready-made ones are in http_faults.
"""

import contextlib
import gzip
import http.client
import json
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler

from servers.process import HOST

from .tcp_proxy import TcpProxy, abort
from .waiting import DEADLINE, wait_until


@dataclass
class Reply:
    status: int
    body: bytes = b""
    stall_after: int | None = None  # send so many bytes of the body, then go silent with the socket open

    @classmethod
    def of(cls, value, status=200):
        return cls(status, json.dumps(value).encode())

    def json(self):
        return json.loads(self.body)


DROP = Reply(0)  # closes the connection without a word


class Request:
    def __init__(self, handler, target_port):
        self.method, self.path, self.headers = handler.command, handler.path, handler.headers
        self.size = int(self.headers.get("Content-Length", 0))
        self._stream = handler.rfile
        self._target_port = target_port

    @cached_property
    def body(self):
        """Decompressed. It is read on first use, so a fault can hang up in the middle of an upload."""
        raw = self._stream.read(self.size)
        if len(raw) < self.size:
            raise ConnectionResetError
        return gzip.decompress(raw) if self.headers.get("Content-Encoding") == "gzip" else raw

    @property
    def items(self):
        """A bulk request's (action, document) lines, as bytes."""
        lines = self.body.split(b"\n")[:-1]
        return list(zip(lines[::2], lines[1::2], strict=True))

    def forward(self, body=None):
        with contextlib.closing(
            http.client.HTTPConnection(HOST, self._target_port, timeout=DEADLINE)
        ) as server:
            headers = {
                name: self.headers[name] for name in ("Content-Type", "Authorization") if name in self.headers
            }
            server.request(self.method, self.path, self.body if body is None else body, headers)
            reply = server.getresponse()
            return Reply(reply.status, reply.read())


def is_bulk(request):
    return "/_bulk" in request.path


def is_lookup(request):
    return any(word in request.path for word in ("/_search", "/_msearch", "/_mget"))


def is_any(_request):
    return True


class Injection:
    """`fired` counts the requests that the fault has answered."""

    def __init__(self, fault, times, when):
        self.fault, self.left, self.when = fault, times, when
        self.fired = 0

    def cancel(self):
        self.left = 0

    def wait_fired(self, times=1):
        wait_until(lambda: self.fired >= times, f"the fault to fire {times} times")


class HttpProxy(TcpProxy):
    """`seen` lists (method, path, headers) of every request. `tls` is a server-side ssl.SSLContext."""

    def __init__(self, target_port, tls=None):
        self.seen = []
        self._injections = []
        self._tls = tls
        super().__init__(target_port)
        self.url = f"{'https' if tls else 'http'}://{self.address}"

    def inject(self, fault, times=float("inf"), when=is_bulk):
        """Offers the fault the next `times` requests that `when` accepts. The oldest injection goes first."""
        injection = Injection(fault, times, when)
        with self._lock:
            self._injections = [*(other for other in self._injections if other.left > 0), injection]
        return injection

    def count(self, word):
        """The number of requests so far whose path contains `word`."""
        return sum(word in path for _, path, _ in list(self.seen))

    def _answer(self, request):
        self.seen.append((request.method, request.path, request.headers))
        for injection in self._injections:
            with self._lock:
                if injection.left <= 0 or not injection.when(request):
                    continue
                injection.left -= 1
            if reply := injection.fault(request):
                with self._lock:
                    injection.fired += 1
                return reply
        return request.forward()

    def _serve(self, client):
        with (
            self._tls.wrap_socket(client.dup(), server_side=True) if self._tls else client.dup() as connection
        ):
            _Handler(connection, client, self)


class _Handler(BaseHTTPRequestHandler):
    """Its `server` is the proxy, and its `client_address` the socket by which the proxy knows the client."""

    protocol_version = "HTTP/1.1"

    def relay(self):
        proxy, client = self.server, self.client_address
        request = Request(self, proxy.target_port)
        proxy._pass(client, request.size, reply=False)
        reply = proxy._answer(request)
        if reply is DROP:
            abort(client)
            raise ConnectionResetError
        _ = request.body  # the next request follows it
        proxy._pass(client, len(reply.body), reply=True)
        self.send_response_only(reply.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body[: reply.stall_after])
        if reply.stall_after is not None:
            self.rfile.read()

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = relay  # noqa: N815

    def log_message(self, *_):
        pass
