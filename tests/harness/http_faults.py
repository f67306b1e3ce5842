"""Faults for HttpProxy.inject()."""

import threading
import time

from .http_proxy import DROP, Reply
from .waiting import DEADLINE, wait_until


def drop_request(_request):
    """Hangs up without reading the body."""
    return DROP


def drop_reply(request):
    """The server applies the request, and the client never hears of it."""
    request.forward()
    return DROP


def half_reply(request):
    reply = request.forward()
    reply.stall_after = len(reply.body) // 2
    return reply


def delay(seconds):
    def fault(request):
        reply = request.forward()
        time.sleep(seconds)
        return reply

    return fault


def refuse(status, kind="injected_exception", applied=False):
    """Answers the whole request with an error, after applying it if `applied`."""

    def fault(request):
        if applied:
            request.forward()
        return Reply.of({"error": {"type": kind, "reason": kind}, "status": status}, status)

    return fault


def cap_body(limit, hang_up=False):
    """Like a proxy with a size limit: answers 413 without JSON, or hangs up during the upload."""

    def fault(request):
        if request.size <= limit:
            return None
        return DROP if hang_up else Reply(413, b"<html>Request Entity Too Large</html>")

    return fault


def item_error(status, kind, reason="injected"):
    return {"status": status, "error": {"type": kind, "reason": reason}}


def rewrite_items(choose, applied=False):
    """choose(position, document) returns an item's result, such as item_error(), or None for the real one.

    The items that it answers do not reach the server, unless `applied`.
    """

    def fault(request):
        items = request.items
        chosen = [choose(position, document) for position, (_, document) in enumerate(items)]
        if not any(chosen):
            return None
        sent = [position for position, result in enumerate(chosen) if applied or not result]
        real = {}
        if sent:
            reply = request.forward(b"".join(b"%s\n%s\n" % items[position] for position in sent))
            if reply.status != 200:
                return reply
            real = dict(
                zip(sent, reply.json().get("items") or [{"create": {"status": 201}}] * len(sent), strict=True)
            )
        results = [{"create": result} if result else real[position] for position, result in enumerate(chosen)]
        return Reply.of({"errors": any("error" in item["create"] for item in results), "items": results})

    return fault


class Gate:
    """Holds requests until open(): after the server has applied them if `applied`, else before."""

    def __init__(self, applied=False):
        self.applied = applied
        self.held = []
        self._opened = threading.Event()

    def __call__(self, request):
        _ = request.body
        reply = request.forward() if self.applied else None
        self.held.append(request)
        self._opened.wait(5 * DEADLINE)
        return reply or request.forward()

    def wait_held(self):
        wait_until(lambda: self.held, "a request to reach the gate")

    def open(self):
        self._opened.set()
