"""The metrics listener, and the runbook's table of metrics."""

import re
import signal
import socket

import pytest
from harness import wait_until
from harness.programs import ROOT
from servers.process import HOST


def test_the_runbook_lists_exactly_the_metrics_that_exist(pipe):
    pages = [program(metrics=True).start().http("/metrics")[1] for program in (pipe.agent, pipe.sink)]
    served = set(re.findall(r"^# TYPE (\w+)", "".join(pages), re.M))
    runbook = (ROOT / "docs/operations.md").read_text()
    assert set(re.findall(r"^\| `((?:logonce|process)_\w+)", runbook, re.M)) == served


def test_a_reload_moves_the_listener_and_keeps_it_if_the_port_is_taken(pipe):
    agent = pipe.agent(metrics=True).start()
    wait_until(lambda: agent.http("/readyz") == (200, "ok\n"), "readiness")
    assert agent.http("/nothing")[0] == 404
    first = agent.config["metrics"]["listen"]
    with socket.create_server((HOST, 0)) as taken:
        agent.configure(metrics={"listen": f"{HOST}:{taken.getsockname()[1]}"}).signal(signal.SIGHUP)
        agent.wait_for_log("(?s)cannot listen for metrics.*already in use.*old config stays")
    assert agent.configure(metrics={"listen": first}).http("/healthz")[0] == 200
    agent.configure(metrics=True).signal(signal.SIGHUP)
    assert agent.http("/healthz")[0] == 200
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((HOST, int(first.rpartition(":")[2])))
    agent.stop()
