import json

from harness import numbered, wait_until
from servers.process import HOST, reserve_port


def status_of(sink, status=0):
    return json.loads(sink.run("status", "--json", status=status).stdout)


def test_status_shows_lag_then_what_holds_the_sink_then_its_verdicts(pipe):
    pipe.kafka.create_topic(pipe.topic, 2)
    pipe.write("a.log", numbered(10))
    pipe.agent().once()
    proxy = pipe.search_proxy()
    sink = pipe.sink(elasticsearch={"urls": [proxy.url]})
    stopped = status_of(sink)
    assert (stopped["sinks_running"], stopped["lag_records"], stopped["dead_letters"]) == (0, 1, 0)
    assert sorted(row["lag"] for row in stopped["partitions"]) == [0, 1]

    proxy.down()
    sink.start()
    wait_until(lambda: any(proxy.url in str(row["held_by"]) for row in status_of(sink)["sinks"]), "the cause")
    assert proxy.url in sink.run("status").stdout

    proxy.up()
    pipe.wait_consumed()

    def counts():
        return {row["since_start"]: row["count"] for row in status_of(sink)["counts"]}

    wait_until(lambda: counts().get("indexed") == 10, counts)
    assert counts()["duplicate"] == 0
    running = status_of(sink)
    assert running["lag_records"] == 0
    assert {row["sink"].rpartition(":")[2] for row in running["partitions"]} == {str(sink.pid)}


def test_status_shows_what_it_can_while_redis_is_away(pipe):
    pipe.kafka.create_topic(pipe.topic)
    report = status_of(pipe.sink(redis={"url": f"redis://{HOST}:{reserve_port()}"}), status=1)
    assert (report["sinks_running"], report["lag_records"]) == (None, 0)
    assert "Redis" in report["problems"][0]["problem"]
