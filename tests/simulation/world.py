"""Simulated time, chance, and the order in which things happen.

Every actor is a generator that yields how many seconds it waits. One runs at a time, so a seed
fixes the whole history.
"""

import heapq
import math
import random
from collections import Counter
from datetime import UTC, datetime
from itertools import count

MINUTE, HOUR, DAY = 60, 3600, 86400

PAYMENTS = 80  # In one episode.

# Past the last look at a refund, so that it too meets faults. Then the world lets things settle.
STORM = 50 * DAY

# How far a host's clock may be from the true time, either way.
MAX_CLOCK_ERROR = 2 * HOUR

# A harsh world draws one of these for each fault, and for each habit. Some then meet all the time
# that seldom would, and others are out of their way.
_HARSH_WEIGHTS = (0, 0.5, 1, 1, 2, 3)
_HARSH_HABITS = (0, 0, 0.7)


class World:
    def __init__(self, seed, *, harsh=False):
        self.harsh = harsh
        self.random = random.Random(seed)
        self.began = datetime(2030, 1, 1, tzinfo=UTC).timestamp() + self.random.randrange(365 * DAY)
        self.age = 0.0
        self.roughness = 0  # Scales the chance of every fault. There are none while setting up.
        self.faults = Counter()
        self.journal = []
        self.claimed = set()  # Keys. Each may have been sent, for all that Paykeel can know.
        self.busy = 0  # How many actors have yet to finish. Those that never do are not counted.
        self.on_tick = lambda: None
        self.host = "web"  # Whose clock the running actor reads.
        self._clock_errors = Counter()
        self._leanings = {}
        self._agenda = []
        self._turns = count()

    @property
    def now(self):
        return self.began + self.age

    @property
    def clock_error(self):
        return self._clock_errors[self.host]

    def start(self, actor, *, after=0, forever=False, host="web"):
        self.busy += not forever
        self._schedule(actor, after, forever, host)

    def later(self, seconds, function, *arguments):
        def once():
            function(*arguments)
            yield from ()

        self.start(once(), after=seconds)

    def step(self):
        at, _, actor, forever, self.host = heapq.heappop(self._agenda)
        self._disturb_clock()
        self.pass_time(at - self.age)
        try:
            self._schedule(actor, next(actor), forever, self.host)
        except StopIteration:
            self.busy -= not forever

    def pass_time(self, seconds):
        """No two moments are the same, so nothing that is sorted by time can tie."""
        self.age += max(seconds, 0.0001)
        self.on_tick()

    def chance(self, probability):
        return self.random.random() < probability

    def habit(self, name, probability):
        """A chance with a name, so that a test can make it the rule."""
        return self.chance(max(probability, self._leaning(name, _HARSH_HABITS, otherwise=0)))

    def fault(self, name, probability):
        """Whether to inject this fault now."""
        probability *= self.roughness * self._leaning(name, _HARSH_WEIGHTS, otherwise=1)
        if self.age > STORM or not self.chance(probability):
            return False
        self.faults[name] += 1
        self.note("fault", name)
        return True

    def span(self, shortest, longest):
        """A duration that is as likely to be seconds as minutes or hours."""
        return math.exp(self.random.uniform(math.log(shortest), math.log(longest)))

    def pause(self):
        """How long an idle loop rests: longer as the episode ages, so that weeks pass quickly."""
        return min(max(1, self.age), 6 * DAY) * self.random.uniform(0.3, 1.5)

    def note(self, *words):
        self.journal.append((self.age, *words))

    def _leaning(self, name, choices, *, otherwise):
        if self.harsh and name not in self._leanings:
            self._leanings[name] = self.random.choice(choices)
        return self._leanings.get(name, otherwise)

    def _disturb_clock(self):
        """Each host's clock steps by itself, and stays wrong, so hosts disagree."""
        for way, sign in (("back", -1), ("forward", 1)):
            if self.fault(f"clock steps {way}", 0.001 if self.host == "web" else 0.01):
                error = self.clock_error + sign * self.span(0.5, MAX_CLOCK_ERROR)
                self._clock_errors[self.host] = max(-MAX_CLOCK_ERROR, min(error, MAX_CLOCK_ERROR))

    def _schedule(self, actor, seconds, forever, host):
        heapq.heappush(self._agenda, (self.age + seconds, next(self._turns), actor, forever, host))
