"""Deals faults from a shuffled deck, so that every kind comes up, and lets them overlap."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from .faults import EVERYTHING, FAULTS


class Schedule:
    def __init__(self, rng, interval, only=()):
        self.fired = Counter()
        self.missed = Counter()  # started, but no request or connection met it
        self._rng, self._interval = rng, interval
        self._faults = [fault for fault in FAULTS if not only or any(word in fault.name for word in only)]
        self._decks = {}

    def run(self, world, kind, seconds, journal):
        deck = self._decks.setdefault(kind, [])
        playable = [fault for fault in self._faults if fault.only_in in (None, kind)]
        cards = [fault for fault in playable for _ in range(fault.cards)]
        deck[:0] = [fault for fault in playable if fault.opens]
        running = {}  # what each holds
        end = time.monotonic() + seconds
        with ThreadPoolExecutor(max_workers=64) as pool:
            while time.monotonic() < end:
                self._collect(running, [future for future in running if future.done()])
                if len(deck) < 5:
                    deck += self._rng.sample(cards, len(cards))
                late = end - time.monotonic() < seconds / 5
                if dealt := self._deal(deck, world, set().union(*running.values()), late):
                    fault, target = dealt
                    future = pool.submit(_strike, fault, world, target, self._rng.random(), journal)
                    running[future] = fault.holds(target)
                time.sleep(self._rng.expovariate(1 / self._interval))
            self._collect(running, list(running))

    def _deal(self, deck, world, held, late):
        """The first fault of the deck that can strike now.

        One that needs everything waits for the others to end, so it is dealt only late in a round.
        """
        for fault in deck:
            targets = [target for target in fault.targets(world) if not fault.holds(target) & held]
            alone = targets and EVERYTHING in fault.holds(targets[0])
            if alone and not late:
                continue
            if EVERYTHING in held or (alone and held):
                return None
            if targets:
                deck.remove(fault)
                return fault, self._rng.choice(targets)
        return None

    def _collect(self, running, futures):
        for future in futures:
            del running[future]
            name, fired = future.result()
            (self.fired if fired else self.missed)[name] += 1


def _strike(fault, world, target, seed, journal):
    def note(what):
        stamp = f"{time.strftime('%H:%M:%S', time.gmtime())}.{int(time.time() % 1 * 1000):03d}"
        print(stamp, what, fault.name, getattr(target, "name", ""), file=journal, flush=True)

    note("begin ")
    fired = fault.run(world, target, random.Random(seed))
    note("fired " if fired else "missed")
    return fault.name, bool(fired)
