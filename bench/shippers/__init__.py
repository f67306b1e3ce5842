"""How each shipper is set up for a job."""

from .base import AgentJob, Shipper, SinkJob
from .fluent_bit import FluentBit
from .logonce import Logonce
from .rsyslog import Rsyslog
from .syslog_ng import SyslogNg

__all__ = ["LOGONCE", "PEERS", "SHIPPERS", "AgentJob", "Shipper", "SinkJob"]

LOGONCE = Logonce()
PEERS: list[Shipper] = [peer for peer in (FluentBit(), Rsyslog(), SyslogNg()) if peer.binary.is_file()]
SHIPPERS: list[Shipper] = [LOGONCE, *PEERS]
