import contextlib
import struct
from collections import Counter

from servers.process import HOST

from .tcp_proxy import TcpProxy

NOT_LEADER = 6
MESSAGE_TOO_LARGE = 10
OUT_OF_ORDER_SEQUENCE = 45  # fatal to an idempotent producer


class KafkaProxy(TcpProxy):
    """For one plaintext broker. Gives its own address for the broker's, or clients would go round it.

    `requests` counts requests by API key, and `produce_results` the broker's error codes for batches.
    Each code put in `produce_errors` is taken out, and replaces the result in one Produce reply; the broker
    has stored that batch all the same. With `late_leader_of` set to a topic, its next batch is refused and
    not stored, just as the batch behind it is on its way.
    """

    PRODUCE, FETCH, METADATA, OFFSET_COMMIT, FIND_COORDINATOR, DESCRIBE_CLUSTER = 0, 1, 3, 8, 10, 60

    def __init__(self, target_port):
        self.requests = Counter()
        self.produce_results = Counter()
        self.produce_errors = []
        self.late_leader_of = None
        self.peers = [self]  # the same client's proxies for all brokers of the cluster
        super().__init__(target_port)

    def _streams(self, client, server):
        asked = {}
        misdirected = {}

        def requests():
            held = b""
            for frame in _frames(client):
                api, _ = asked[frame[8:12]] = struct.unpack_from(">hh", frame, 4)
                self.requests[api] += 1
                if api == self.PRODUCE and self.late_leader_of and not held:
                    topic = misdirected[frame[8:12]] = self.late_leader_of.encode()
                    held = frame.replace(topic, topic.upper(), 1)
                elif held and api != self.PRODUCE:
                    held += frame
                else:
                    self.late_leader_of = None if held else self.late_leader_of
                    yield held + frame
                    held = b""

        def replies():
            for frame in _frames(server):
                reply = frame
                if topic := misdirected.pop(frame[4:8], None):
                    reply = frame.replace(topic.upper(), topic, 1)
                    self.produce_errors.insert(0, NOT_LEADER)
                yield self._edit(reply, *asked.pop(frame[4:8]))

        return requests(), replies()

    def _edit(self, reply, api, version):
        # Newer Produce and Fetch replies give the leader's address along with NOT_LEADER.
        if api in (self.METADATA, self.FIND_COORDINATOR, self.DESCRIBE_CLUSTER, self.PRODUCE, self.FETCH):
            for peer in self.peers:
                reply = reply.replace(_endpoint(peer.target_port), _endpoint(peer.port))
        if api == self.PRODUCE:
            at = _first_error_code(reply, version)
            self.produce_results[struct.unpack_from(">h", reply, at)[0]] += 1
            with contextlib.suppress(IndexError):
                reply = reply[:at] + struct.pack(">h", self.produce_errors.pop(0)) + reply[at + 2 :]
        return reply


def _endpoint(port):
    return HOST.encode() + struct.pack(">i", port)


def _first_error_code(reply, version):
    """Its place in a Produce reply: after the header, the first topic's name and a partition's number."""
    if version < 9:
        return 14 + int.from_bytes(reply[12:14], "big") + 8
    name = 16 if version >= 13 else reply[10]  # a topic id, or a name shorter than 127 bytes
    return 10 + name + 5


def _frames(connection):
    with connection.makefile("rb") as stream:
        while len(head := stream.read(4)) == 4:
            size = int.from_bytes(head, "big")
            if len(body := stream.read(size)) == size:
                yield head + body
