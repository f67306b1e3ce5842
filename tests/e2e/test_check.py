"""`check` on both programs, and the sink's `setup`."""

import json
import os

import pytest
from harness import numbered
from harness.checks import assert_check_fails, assert_check_passes, findings
from harness.http_faults import refuse
from harness.http_proxy import Reply, is_lookup
from servers.process import HOST, reserve_port


@pytest.mark.parametrize("kind", ["agent", "sink"])
def test_offline_looks_at_the_config_alone(pipe, kind):
    proxy = pipe.kafka_proxy()
    program = getattr(pipe, kind)(kafka={"brokers": [proxy.address]})
    assert "is valid" in program.run("check", "--offline").stdout
    assert not proxy.connections
    program.configure(kafka={"properties": {"acks": 1}})
    assert "properties.acks: this cannot be changed" in program.run("check", status=2).stderr
    assert "config.yaml:" in findings(program, "failed", status=2)


def test_a_sound_set_up_passes_and_is_left_untouched(pipe):
    pipe.write("a.log", numbered(3))
    agent, sink = pipe.agent(), pipe.sink()
    assert "1 file to follow" in findings(agent, "ok", status=0)
    assert_check_passes(sink)
    assert not [topic for topic in pipe.kafka.topics() if pipe.name in topic]
    pipe.kafka.create_topic(pipe.topic)
    assert "may write" in findings(agent, "ok", status=0)
    assert "may read it" in findings(sink, "ok", status=0)
    assert not pipe.kafka.records(pipe.topic)
    assert not pipe.search.request("GET", f"/_resolve/index/*{pipe.name}*?filter_path=*.name")
    assert not agent.config["state_dir"].exists()


def test_the_agent_names_unreadable_paths_and_a_compacted_topic(pipe):
    pipe.kafka.create_topic(pipe.topic, config={"cleanup.policy": "compact"})
    pipe.write("locked.log", numbered(3)).chmod(0)
    agent = pipe.agent()
    if os.geteuid() == 0:
        agent.wrapper = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    assert_check_fails(agent, r"(?s)cannot read \S+/locked.log.*Permission denied.*cleanup.policy to delete")


def test_the_sink_names_every_server_that_is_away(pipe):
    nowhere = f"{HOST}:{reserve_port()}"
    sink = pipe.sink(
        kafka={"brokers": [nowhere]},
        redis={"url": f"redis://{nowhere}"},
        elasticsearch={"urls": [pipe.search.url, f"http://{nowhere}"]},
    )
    failed = findings(sink, "failed", status=1).splitlines()
    assert [line.split(":")[0] for line in failed if nowhere in line] == ["kafka", "redis", "elasticsearch"]


def test_the_sink_names_a_redis_that_evicts_a_refused_lookup_and_a_missing_pipeline(pipe):
    redis = pipe.private_redis(config=["maxmemory 50mb", "maxmemory-policy volatile-lru"])
    proxy = pipe.search_proxy()
    proxy.inject(refuse(403, "security_exception"), when=is_lookup)
    sink = pipe.sink(redis={"url": redis.url}, elasticsearch={"urls": [proxy.url], "pipeline": pipe.name})
    assert_check_fails(sink, "(?s)volatile-lru.*noeviction.*cannot search.*grant reading.*does not exist")


def test_setup_makes_what_a_sink_without_privileges_needs(pipe):
    sink = pipe.sink(elasticsearch={"install_template": False, "index": f"logs-{pipe.name}-{{source}}"})
    printed = sink.run("setup", "--print").stdout
    assert f"--topic {pipe.topic} --partitions 6" in printed
    assert not pipe.kafka.partitions(pipe.topic)
    policy, template = (json.loads(line) for line in printed.splitlines() if line.startswith("{"))
    assert "delete" not in json.dumps(policy)
    assert template["index_patterns"] == [f"logs-{pipe.name}-*"]

    assert "has no ISM" in findings(sink, "warning", "setup", "--partitions", 3, status=0)
    assert "left as it is" in findings(sink, "ok", "setup", status=0)
    assert len(pipe.kafka.partitions(pipe.topic)) == 3
    assert pipe.kafka.partitions(f"{pipe.group}-dead-letters")
    pipe.write("a.log", numbered(5))
    pipe.agent().once()
    sink.once()
    pipe.wait_indexed()
    assert pipe.hits()[0]["_index"].startswith(f".ds-logs-{pipe.name}-app")


def test_setup_replaces_a_policy_only_when_told_to(pipe):
    """The test server has no ISM, so the proxy answers for it."""
    proxy, puts = pipe.search_proxy(), []

    def ism(request):
        if request.method == "PUT":
            puts.append((request.path.partition("?")[2], json.loads(request.body)["policy"]))
        return Reply.of({"_seq_no": 7, "_primary_term": 1}, 200 if puts else 404)

    proxy.inject(ism, when=lambda request: "/_ism/" in request.path)
    sink = pipe.sink(elasticsearch={"urls": [proxy.url]})
    sink.run("setup")
    sink.run("setup")
    sink.run("setup", "--delete-after", "90d")
    (_, first), (version, second) = puts
    assert [state["name"] for state in first["states"]] == ["hot"]
    assert version == "if_seq_no=7&if_primary_term=1"
    assert second["states"][0]["transitions"][0]["conditions"] == {"min_rollover_age": "90d"}


def test_setup_will_not_delete_by_a_wildcard_that_others_share(pipe):
    sink = pipe.sink(elasticsearch={"index": None})
    options = ["setup", "--print", "--product", "elasticsearch", "--delete-after", "30d"]
    assert "--sources" in sink.run(*options, status=2).stderr
    printed = sink.run(*options, "--sources", "web,db").stdout
    policy, template = (json.loads(line) for line in printed.splitlines() if line.startswith("{"))
    assert policy["policy"]["phases"]["delete"]["min_age"] == "30d"
    assert template["index_patterns"] == ["logs-web-default", "logs-db-default"]
    assert f"logonce-setup-{pipe.group}" in json.dumps(template["template"]["settings"])
