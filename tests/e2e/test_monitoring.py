"""The shipped alert rules and dashboard, against a real Prometheus that scrapes both programs."""

import json
import re
import subprocess
import urllib.parse

import pytest
import yaml
from harness.lines import numbered
from harness.programs import ROOT
from harness.search import direct
from harness.waiting import wait_until
from servers.process import HOST, reserve_port

MONITORING = ROOT / "packaging" / "monitoring"
RULES = MONITORING / "alerts.yml"
GRAFANA_VARIABLES = {"$instance": ".*", "$__rate_interval": "5m", "$__range": "1h"}


def dashboard_queries():
    for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
        for target in panel.get("targets", []):
            yield panel["title"], re.sub(r"\$\w+", lambda name: GRAFANA_VARIABLES[name[0]], target["expr"])


@pytest.fixture
def query(pipe):
    """Ships lines, and gives a function that asks Prometheus and returns the values."""
    programs = {"logonce-agent": pipe.agent(metrics=True), "logonce-sink": pipe.sink(metrics=True)}
    jobs = [
        {"job_name": name, "static_configs": [{"targets": [program.start().config["metrics"]["listen"]]}]}
        for name, program in programs.items()
    ]
    config = {"global": {"scrape_interval": "2s"}, "rule_files": [str(RULES)], "scrape_configs": jobs}
    (pipe.home / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"{HOST}:{reserve_port()}"
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=metrics"]

    def ask(expression):
        try:
            with direct.open(
                f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"
            ) as reply:
                return [float(sample["value"][1]) for sample in json.load(reply)["data"]["result"]]
        except OSError:
            return []

    with subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=pipe.home) as server:
        try:
            wait_until(lambda: ask("sum(up)") == [2], "Prometheus to scrape both programs")
            pipe.write("app.log", numbered(1000))
            pipe.wait_indexed()
            yield ask
        finally:
            server.kill()


def test_the_alert_rules_are_valid_and_fire_on_their_faults():
    subprocess.run(["promtool", "check", "rules", RULES], check=True)
    subprocess.run(["promtool", "test", "rules", MONITORING / "alerts_test.yml"], check=True)


def test_every_panel_and_rule_finds_its_metrics_in_prometheus(query):
    def wait_for(expression, holds):
        wait_until(lambda: holds(query(expression)), f"the answer to {expression}")

    for title, expression in dashboard_queries():
        wait_for(expression, any if title in {"Events shipped", "Bytes shipped", "Verdicts"} else len)
    for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]:
        for metric in re.findall(r"\blogonce_\w+", rule["expr"]):
            wait_for(metric, len)
        wait_for(rule["expr"], lambda firing: not firing)
