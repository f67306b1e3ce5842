"""A bulk endpoint that counts documents and stores none, for measuring a sink by itself."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from servers.process import HOST
from servers.search import OpenSearch

ABOUT = json.dumps({"version": {"distribution": "opensearch", "number": OpenSearch.version}}).encode()


class NullBulk(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__((HOST, 0), _Handler)
        self.url = f"http://{HOST}:{self.server_port}"
        self.documents = 0
        self.last_document = b""
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def handle_error(self, *_: object) -> None:
        """Sinks are killed with their connections open. Any other fault shows in the count."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: NullBulk

    def _answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self._bulk(body) if "/_bulk" in self.path and body else ABOUT
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_POST = _answer  # noqa: N815

    def _bulk(self, body: bytes) -> bytes:
        """Every sink gets the shortest reply there is, whether it asked for that or not."""
        count = body.count(b"\n") // 2
        with self.server.lock:
            self.server.documents += count
            self.server.last_document = body[body.rfind(b"\n", 0, -1) + 1 :]
        return b'{"errors":false,"items":[%s]}' % (b'{"create":{"status":201}},' * count)[:-1]

    def log_message(self, *_: object) -> None:
        pass
