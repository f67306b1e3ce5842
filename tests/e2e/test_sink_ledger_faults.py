"""The sink through faults of Redis."""

import pytest
import redis
from harness import numbered, wait_until
from harness.blocks import Stream
from harness.http_proxy import Reply
from servers.process import reserve_port
from sink_support import committed, proxied_sink, running_sink, send, settle, wait_ready


@pytest.mark.parametrize("applied", [False, True])
def test_a_kill_between_the_claim_and_the_answer_loses_and_doubles_nothing(pipe, applied):
    sink, proxy = proxied_sink(pipe, kafka={"properties": {"session.timeout.ms": 3000}})
    reached = []

    def go_silent(request):
        reached.append(request.forward() if applied else None)
        return Reply(200, b"{}", stall_after=0)

    proxy.inject(go_silent, times=1)
    send(pipe, numbered(100))
    wait_until(lambda: reached, "the request")
    sink.kill()
    pipe.search.rollover(pipe.index)
    sink.start()
    settle(pipe)
    assert sink.metric("logonce_sink_verdicts_total", verdict="in_doubt") == 1
    assert sink.metric("logonce_sink_documents_total", outcome="present") == 100 * applied


def test_the_sink_holds_while_redis_is_down_or_full_and_resumes(pipe):
    server = pipe.private_redis()
    client = redis.Redis.from_url(server.url)
    sink = running_sink(pipe, redis={"url": server.url})
    stream = Stream()

    server.kill()
    send(pipe, numbered(100, "down"), stream=stream)
    sink.wait_for_log("holding .*cannot use Redis")
    assert (committed(pipe), pipe.count()) == (1, 10)
    server.start()
    settle(pipe)

    client.config_set("maxmemory", 1)
    send(pipe, numbered(100, "full"), stream=stream)
    sink.wait_for_log("holding .*OOM")
    assert (committed(pipe), pipe.count()) == (2, 110)
    client.config_set("maxmemory", 0)
    settle(pipe)
    wait_ready(sink)
    sink.stop()


def test_a_flushed_ledger_is_noticed_in_the_middle_of_a_file(pipe):
    server = pipe.private_redis()
    sink = running_sink(pipe, redis={"url": server.url})
    records = send(pipe, numbered(300))
    settle(pipe)
    client = redis.Redis.from_url(server.url)
    client.flushall()
    client.script_flush()
    pipe.search.rollover(pipe.index)
    pipe.kafka.produce(pipe.topic, records[1:])
    settle(pipe)
    assert sink.metric("logonce_sink_documents_total", outcome="present") == 200


def test_a_claim_whose_answer_is_lost_skips_nothing(pipe):
    proxy = pipe.redis_proxy()
    sink = running_sink(pipe, redis={"url": proxy.url, "timeout": "1s"}, lanes=1)
    proxy.freeze(replies_only=True)
    send(pipe, numbered(100))
    sink.wait_for_log("holding .*no answer within redis.timeout")
    proxy.up()
    settle(pipe)
    assert sink.metric("logonce_sink_verdicts_total", verdict="in_doubt") >= 1


def test_the_sink_follows_a_sentinel_failover(pipe):
    master = pipe.private_redis(config=["repl-diskless-sync-delay 0"])
    replica = pipe.private_redis(config=[f"replicaof 127.0.0.1 {master.port}"])
    promoted = redis.Redis.from_url(replica.url)
    wait_until(lambda: promoted.info()["master_link_status"] == "up", "the replica")
    watching = [
        f"sentinel monitor logs 127.0.0.1 {master.port} 1",
        "sentinel down-after-milliseconds logs 2000",
    ]
    sentinel = pipe.private_redis(config=[*watching, "sentinel failover-timeout logs 5000"], sentinel=True)
    gone = pipe.redis_proxy()
    gone.down()
    addresses = [gone.address, f"127.0.0.1:{sentinel.port}"]
    sink = running_sink(pipe, redis={"url": gone.url, "sentinel": {"master": "logs", "addresses": addresses}})
    records = send(pipe, numbered(300))
    settle(pipe)
    wait_until(lambda: len(promoted.keys("*:file:*")) == 2, "the ledger to reach the replica")
    master.kill()
    pipe.search.rollover(pipe.index)
    pipe.kafka.produce(pipe.topic, records)
    send(pipe, numbered(100, "after"))
    settle(pipe)
    assert promoted.info()["role"] == "master"
    assert len(promoted.keys("*:file:*")) == 3
    sink.stop()


def test_redis_cluster_is_refused_at_start(pipe):
    server = pipe.private_redis(config=["cluster-enabled yes", f"cluster-port {reserve_port()}"])
    assert "Redis Cluster is not supported" in pipe.sink(redis={"url": server.url}).run(status=1).stderr


def test_a_unix_socket_a_database_and_a_login_from_the_url(pipe, tmp_path_factory):
    path = tmp_path_factory.mktemp("r") / "s"
    server = pipe.private_redis(config=[f"unixsocket {path}", "user shipper on >p@ss ~logonce:* +@all"])
    send(pipe, numbered(10))
    pipe.sink(redis={"url": f"unix://shipper:p%40ss@{path}?db=3"}).once()
    assert len(redis.Redis.from_url(f"{server.url}/3").keys()) == 1
    pipe.wait_indexed()
