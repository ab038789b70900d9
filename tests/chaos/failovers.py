"""Kills and freezes the primary's whole machine in turn, and times how long writes are refused."""

import statistics
import threading
import time
import uuid
from itertools import cycle

from tests.chaos.processes import wait_for

_PROBE_SECONDS = 0.5


class Failovers:
    def __init__(self, cluster, merchant):
        self._cluster, self._merchant = cluster, merchant
        self._seconds = {"killed": [], "frozen": []}
        self._fates = cycle(self._seconds)

    def strike(self):
        """Returns the primary's fate, once its machine is back as a standby."""
        fate, machine = next(self._fates), wait_for(self._cluster.primary, "a primary")
        down, up = (
            (machine.kill, machine.start) if fate == "killed" else (machine.freeze, machine.thaw)
        )
        down()
        self._seconds[fate].append(self._time_until_a_write())
        up()
        wait_for(lambda: machine.is_a("replica"), "the former primary to follow", seconds=240)
        self._cluster.wait_until_whole()
        return fate

    def report(self):
        for fate, seconds in self._seconds.items():
            if seconds:
                print(
                    f"Writes resumed after the primary was {fate}: median "
                    f"{statistics.median(seconds):.1f} s, slowest {max(seconds):.1f} s, "
                    f"of {len(seconds)}."
                )

    def _time_until_a_write(self):
        """Each probe has a thread of its own, so that one that hangs does not delay the next."""
        began, written = time.monotonic(), []

        def probe():
            body = {"owner": str(uuid.uuid4()), "currency": "EUR"}
            if self._merchant.send("POST", "/v1/accounts", body, body["owner"])[0] == 201:
                written.append(time.monotonic())

        def probe_again():
            threading.Thread(target=probe, daemon=True).start()
            time.sleep(_PROBE_SECONDS)
            return written

        return min(wait_for(probe_again, "writes to resume")) - began
