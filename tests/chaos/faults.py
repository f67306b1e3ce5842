"""The faults. Each runs in its own thread, undoes itself, and returns whether it really fired.

The guarantee allows a duplicate when the index rolls over after the ledger has forgotten a claim, or as two
sinks hold the same line. So that no duplicate needs excusing, a round has either rollovers or such faults.
"""

import contextlib
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass

import redis
from harness import http_faults
from harness.http_proxy import DROP, is_lookup
from harness.kafka_proxy import MESSAGE_TOO_LARGE, OUT_OF_ORDER_SEQUENCE
from servers.process import HOST, reserve_port

ROLLOVER, AMNESIA = "rollover", "amnesia"
EVERYTHING = "everything"
# Longer than the group's session timeout and the sinks' request deadline.
PAST_TIMEOUTS = 8


@dataclass
class Fault:
    name: str
    run: Callable  # (world, target, rng) -> fired
    targets: Callable  # world -> what it may strike
    holds: Callable  # target -> what no other fault may touch meanwhile
    only_in: str | None
    cards: int  # how often it is in the deck
    opens: bool  # each round starts with it, so that even a short run tests the ledger and the lookup


FAULTS = []


def fault(
    targets=lambda _: [None], holds=lambda target: {target}, only_in=None, name=None, cards=1, opens=False
):
    def register(run):
        FAULTS.append(
            Fault(name or run.__name__.replace("_", " "), run, targets, holds, only_in, cards, opens)
        )
        return run

    return register


def agents(world):
    return world.agents


def sinks(world):
    return world.sinks


def within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return bool(condition())


# Our own processes


def kill(_world, member, rng):
    member.program.kill()
    time.sleep(rng.uniform(0, 2))
    return member.program.start()


def stop(_world, member, rng):
    # A program that is asked to stop before it has set up its signals just ends, and that is fine.
    assert member.program.stop(status=None) in (0, 1, -15)
    time.sleep(rng.uniform(0, 2))
    return member.program.start()


def freeze(_world, member, rng):
    member.program.freeze()
    time.sleep(rng.choice([1, PAST_TIMEOUTS]))
    member.program.thaw()
    return True


fault(agents, name="kill agent", cards=4)(kill)
fault(agents, name="stop agent")(stop)
fault(agents, name="freeze agent")(freeze)
fault(sinks, name="kill sink", cards=2)(kill)
fault(sinks, name="stop sink", holds=lambda sink: {sink, "rollover"})(stop)
fault(sinks, name="freeze sink", only_in=AMNESIA)(freeze)


@fault(lambda world: [agent for agent in world.agents if agent.plan.may_lose_state])
def lose_agent_state(_world, agent, _rng):
    agent.program.kill()
    shutil.rmtree(agent.program.config["state_dir"], ignore_errors=True)
    return agent.program.start()


@contextlib.contextmanager
def injected(victims, tamper, **options):
    """Yields a function that tells how often `tamper` has answered, for any of these sinks."""
    injections = [proxy.inject(tamper, **options) for sink in victims for proxy in sink.search]
    try:
        yield lambda: sum(injection.fired for injection in injections)
    finally:
        for injection in injections:
            injection.cancel()


@fault(sinks, opens=True)
def kill_sink_between_claim_and_bulk(_world, sink, _rng):
    with injected([sink], http_faults.drop_request) as fired:
        reached = within(PAST_TIMEOUTS, fired)
        sink.program.kill()
    sink.program.start()
    return reached


@fault(sinks, holds=lambda sink: {sink, "rollover"}, only_in=ROLLOVER)
def kill_sink_after_bulk_then_roll_over(world, sink, _rng):
    gate = http_faults.Gate(applied=True)
    with injected([sink], gate):
        reached = within(PAST_TIMEOUTS, lambda: gate.held)
        sink.program.kill()
    gate.open()
    world.pipe.search.rollover(world.pipe.index)
    sink.program.start()
    return reached


# Files


@fault(lambda world: list(world.logs), cards=12)
def rotate(world, log, _rng):
    log.rotate(**world.logs[log])
    return True


@fault(agents, cards=2)
def rotate_twice_while_agent_is_dead(world, agent, _rng):
    agent.program.kill()
    for _ in range(2):
        for log, rotation in world.logs.items():
            if log.name.startswith(agent.name):
                log.rotate(**rotation)
        time.sleep(0.5)
    return agent.program.start()


# The network


def _disturbed(proxies):
    return sum(proxy.cut + proxy.held for proxy in proxies)


def _network_fault(name, targets, proxies_of, how, only_in=None):
    def run(_world, member, rng):
        proxies = proxies_of(member)
        before = _disturbed(proxies)
        for proxy in proxies:
            how(proxy)
        time.sleep(rng.choice([0.2, 1, 3, PAST_TIMEOUTS]))
        reset = rng.random() < 0.5
        for proxy in proxies:
            if reset:
                proxy.reset()
            proxy.up()
        return _disturbed(proxies) > before

    fault(targets, lambda member: {(member, name.split()[0])}, only_in, name)(run)


for _what, _how in {
    "down": lambda proxy: proxy.down(),
    "frozen": lambda proxy: proxy.freeze(),
    "replies held": lambda proxy: proxy.freeze(replies_only=True),
}.items():
    _network_fault(f"Kafka {_what} for agent", agents, lambda agent: agent.kafka, _how)
    _network_fault(f"Kafka {_what} for sink", sinks, lambda sink: sink.kafka, _how, AMNESIA)
    _network_fault(f"Redis {_what}", sinks, lambda sink: [sink.redis], _how)
    # A request that is held past its deadline, and then let through, is a second writer.
    _network_fault(
        f"index {_what}", sinks, lambda sink: sink.search, _how, AMNESIA if _what == "frozen" else None
    )
_network_fault("index down at one URL", sinks, lambda sink: sink.search[:1], lambda proxy: proxy.down())


# Kafka


@fault(holds=lambda _: {"brokers"})
def kill_broker(world, _, rng):
    broker = rng.choice(world.cluster.brokers[1:])
    led = any(
        part.leader == broker.node_id for part in world.pipe.kafka.partitions(world.pipe.topic).values()
    )
    broker.kill()
    time.sleep(rng.uniform(1, 12))
    broker.start()
    world.pipe.kafka.restore_leaders(world.pipe.topic)
    return led


@fault(agents, holds=lambda agent: {(agent, "Kafka")})
def fatal_producer_error(_world, agent, _rng):
    errors = [OUT_OF_ORDER_SEQUENCE]
    for proxy in agent.kafka:
        proxy.produce_errors = errors
    fired = within(3, lambda: not errors)
    for proxy in agent.kafka:
        proxy.produce_errors = []
    return fired


@fault(holds=lambda _: {"brokers"})
def batches_refused_for_size(world, _, _rng):
    def refusals():
        return sum(
            proxy.produce_results[MESSAGE_TOO_LARGE] for agent in world.agents for proxy in agent.kafka
        )

    before = refusals()
    world.pipe.kafka.configure_topic(world.pipe.topic, {"max.message.bytes": 1500})
    fired = within(3, lambda: refusals() > before)
    world.pipe.kafka.configure_topic(world.pipe.topic, {"max.message.bytes": 1048588})
    return fired


@fault(holds=lambda _: {"brokers"}, only_in=AMNESIA)
def add_partition(world, _, _rng):
    kafka, topic = world.pipe.kafka, world.pipe.topic
    kafka.add_partitions(topic, len(kafka.partitions(topic)) + 1)
    return True


@fault(holds=lambda _: {EVERYTHING})
def expire_offsets(world, _, _rng):
    for sink in world.sinks:
        assert sink.program.stop(status=None) in (0, 1, -15)
    had_offsets = world.pipe.kafka.committed(world.pipe.group, world.pipe.topic)
    world.pipe.kafka.delete_group(world.pipe.group)
    for sink in world.sinks:
        sink.program.start()
    return had_offsets


@fault(holds=lambda _: {EVERYTHING})
def recreate_topic(world, _, rng):
    """Only once all is indexed: what is deleted unread is beyond any sink's reach."""
    with world.writer.pause:
        assert world.catch_up(), "delivery stalled with no fault in force"
        world.pipe.kafka.delete_topic(world.pipe.topic)
        world.pipe.kafka.create_topic(world.pipe.topic, rng.randint(4, 6))
    return True


# Redis


@contextlib.contextmanager
def _redis(server):
    with redis.Redis.from_url(server.url) as client:
        yield client


def _redis_fault(only_in=None):
    return fault(holds=lambda _: {"redis"}, only_in=only_in)


def _refuses_writes(client, error, rng):
    before = client.info("errorstats").get(f"errorstat_{error}")
    time.sleep(rng.uniform(1, 3))
    return client.info("errorstats").get(f"errorstat_{error}") != before


@_redis_fault()
def fill_redis(world, _, rng):
    with _redis(world.redis) as client:
        client.config_set("maxmemory", 1)
        fired = _refuses_writes(client, "OOM", rng)
        client.config_set("maxmemory", 0)
    return fired


@_redis_fault()
def demote_redis(world, _, rng):
    with _redis(world.redis) as client:
        client.replicaof(HOST, reserve_port())
        fired = _refuses_writes(client, "READONLY", rng)
        client.replicaof("NO", "ONE")
    return fired


@_redis_fault()
def restart_redis_with_its_data(world, _, _rng):
    with _redis(world.redis) as client:
        client.config_set("save", "3600 1")
    world.redis.stop()
    return world.redis.start()


@_redis_fault(AMNESIA)
def kill_redis(world, _, _rng):
    """It comes back empty, or with an old snapshot."""
    world.redis.kill()
    return world.redis.start()


@_redis_fault(AMNESIA)
def flush_redis(world, _, _rng):
    with _redis(world.redis) as client:
        keys = client.dbsize()
        client.flushall()
    return keys


@_redis_fault(AMNESIA)
def fail_over_to_lagging_replica(world, _, _rng):
    with _redis(world.redis) as client:
        client.config_set("repl-diskless-sync-delay", 0)
    replica = world.pipe.private_redis()
    with _redis(replica) as client:
        client.replicaof(HOST, world.redis.port)
        synced = within(10, lambda: client.info("replication")["master_link_status"] == "up")
        client.replicaof("NO", "ONE")
    time.sleep(1)
    world.redis.kill()
    world.redis = replica
    for sink in world.sinks:
        sink.redis.target_port = replica.port
    return synced


# The index


@fault(holds=lambda _: {"rollover"}, only_in=ROLLOVER, cards=2)
def roll_over(world, _, _rng):
    world.pipe.search.rollover(world.pipe.index)
    return True


@fault(holds=lambda _: {"rollover"}, only_in=ROLLOVER, opens=True)
def drop_bulk_reply_then_roll_over(world, _, _rng):
    gate = http_faults.Gate(applied=True)
    with injected(world.sinks, lambda request: gate(request) and DROP):
        reached = within(PAST_TIMEOUTS, lambda: gate.held)
    world.pipe.search.rollover(world.pipe.index)
    gate.open()
    return reached


@fault(holds=lambda _: {"rollover"})
def block_writes(world, _, rng):
    replies = []

    def watch(request):
        replies.append(reply := request.forward())
        return reply

    with injected(world.sinks, watch):
        world.pipe.search.request("PUT", f"/{world.pipe.index}/_settings", {"index.blocks.write": True})
        time.sleep(rng.uniform(1, 3))
        world.pipe.search.request("PUT", f"/{world.pipe.index}/_settings", {"index.blocks.write": False})
    return any(b"cluster_block_exception" in reply.body for reply in replies)


def _http_fault(name, tamper, **options):
    def run(world, _, rng):
        times = rng.randint(1, 3)
        with injected(world.sinks, tamper, times=times, **options) as fired:
            within(PAST_TIMEOUTS, lambda: fired() >= times)
            return fired()

    fault(holds=lambda _: {name}, name=name)(run)


def _every_third(status, kind, applied=False):
    error = http_faults.item_error(status, kind)
    return http_faults.rewrite_items(lambda position, _: error if position % 3 == 0 else None, applied)


_http_fault("bulk reply dropped", http_faults.drop_reply)
_http_fault("bulk reply half sent", http_faults.half_reply)
_http_fault("bulk answered 429", http_faults.refuse(429, "circuit_breaking_exception"))
_http_fault("bulk applied, but answered 502", http_faults.refuse(502, applied=True))
_http_fault("bulk answered 413", http_faults.cap_body(50000))
_http_fault("bulk cut off during upload", http_faults.cap_body(50000, hang_up=True))
_http_fault("items answered 429", _every_third(429, "rejected_execution_exception"))
_http_fault(
    "items applied, but answered 503", _every_third(503, "unavailable_shards_exception", applied=True)
)
_http_fault("lookup answered 503", http_faults.refuse(503), when=is_lookup)
