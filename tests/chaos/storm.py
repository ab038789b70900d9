"""Deals out the payments, and strikes at even intervals among them."""

import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.chaos.aftermath import break_silences
from tests.chaos.plant import LEASE_SECONDS
from tests.chaos.processes import wait_for
from tests.chaos.shoppers import Shopper

_SHOPPERS = 160  # At once.
_SANDBOX_FAULT_RATE = 0.04
_LULL_SECONDS = 0.2  # Before each strike, for the payments just dealt to reach the workers.


class Storm:
    def __init__(self, plant, sandbox, houses, options, failovers):
        self.plant, self.sandbox, self.houses, self.options = plant, sandbox, houses, options
        self.failovers = failovers
        self.dice = random.Random(options.seed)
        self.faults, self.breaches = Counter(), []
        self._room = threading.Semaphore(_SHOPPERS)
        self._thaws = {}  # When, by service.

    def blow(self, show_progress):
        payments, kills = self.options.payments, self.options.kills
        lesser = -(-kills // 5)
        strikes = [self._kill] * kills + [self._freeze, self._cut] * lesser
        strikes += [self._crash] * self.options.crashes
        strikes += [self._fail_over] * (self.options.failovers or 0)
        self.dice.shuffle(strikes)
        self._set_rough(True)
        shoppers, dealt = ThreadPoolExecutor(_SHOPPERS), 0
        for turn, strike in enumerate(strikes or [self._tend], start=1):
            while dealt < payments * turn // max(1, len(strikes)):
                self._wait(lambda: self._room.acquire(timeout=0.05), "room for a shopper")
                shoppers.submit(self._shop, dealt)
                dealt += 1
                show_progress(dealt, self.faults)
            self._wait(lambda: self.plant.server.at_work, "the server")
            time.sleep(_LULL_SECONDS)
            strike()
        self._wait(lambda: not self._thaws, "the frozen processes")
        self._set_rough(False)
        shoppers.shutdown()

    def _shop(self, number):
        house = self.houses[number % len(self.houses)]
        dice = random.Random(f"{self.options.seed}/{number}")
        reference = f"{house.merchant.name}:{number}"
        try:
            Shopper(house, self.sandbox.books, dice, reference).shop()
        except Exception as error:
            self.breaches.append(f"The shopper of {reference} could not go on: {error!r}")
        finally:
            self._room.release()

    def _kill(self):
        victim = self._victim("killed")
        victim.kill()
        if victim is self.plant.server:
            time.sleep(0.2)  # Its children go a moment after it, and hold the port until then.
        victim.start()

    def _freeze(self):
        victim = self._victim("frozen past the lease")
        victim.freeze()
        self._thaws[victim] = time.monotonic() + LEASE_SECONDS + self.dice.uniform(0.2, 1.5)

    def _cut(self):
        self.plant.cut_connections()
        self.faults["all connections cut"] += 1

    def _crash(self):
        number = self.dice.choice([signal.SIGQUIT, signal.SIGKILL])
        self.plant.crash_database(number, seconds=self.dice.uniform(0, 1))
        self.faults["database crashes"] += 1

    def _fail_over(self):
        self.faults[f"primaries {self.failovers.strike()}"] += 1
        break_silences(self.sandbox)  # Or their payments would refuse every request until the end.

    def _victim(self, fate):
        plant = self.plant
        kinds = {"workers": plant.workers, "sweepers": [plant.sweeper], "servers": [plant.server]}
        (kind,) = self.dice.choices(list(kinds), [80, 12, 8])
        ready = self._wait(lambda: [it for it in kinds[kind] if it.at_work], f"one of the {kind}")
        self.faults[f"{kind} {fate}"] += 1
        return self.dice.choice(ready)

    def _wait(self, condition, what):
        return wait_for(lambda: self._tend() or condition(), what, seconds=300)

    def _tend(self):
        for service in self.plant.services:
            if service in self._thaws and self._thaws[service] < time.monotonic():
                del self._thaws[service]
                service.thaw()
            if not service.running:
                last_words = service.log.read_text().strip().rpartition("\n")[2]
                self.breaches.append(f"The {service.name} stopped by itself: {last_words}")
                service.start()

    def _set_rough(self, rough):
        self.sandbox.faults.rate = _SANDBOX_FAULT_RATE if rough else 0
        for house in self.houses:
            house.merchant.rough = rough
