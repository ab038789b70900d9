"""What a merchant gets from one server and one worker, while another has every trouble at once."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator

from benchmarks import machine, product, work
from benchmarks.bench import Bench
from benchmarks.results import Figure, Finding
from benchmarks.shops import Shop
from benchmarks.troubles import WAITERS, Troubles
from benchmarks.wide.caller import Caller

_SECONDS = 30
_PAUSE_SECONDS = 0.05
_MAX_MEGABYTES = 300
_COMMANDS = ("serve", "run_outbox", "sweep_expired")


def run(bench: Bench) -> Iterator[Finding]:
    shop, port = Shop.afresh(bench), machine.free_port()
    troubles = Troubles(bench)
    bench.stub.reset()
    options = {"serve": [f"--bind=127.0.0.1:{port}", "--workers=1"]}
    with bench.start(*([*product.PAYKEEL, name, *options.get(name, [])] for name in _COMMANDS)):
        bench.wait_for_port(port)
        caller = Caller(port, shop.api_key)
        _use(bench, caller, seconds=5)  # Warms up, and fills the list's first page.
        calm = _use(bench, caller, seconds=_SECONDS / 3)
        with troubles.going_on(port, seconds=_SECONDS):
            troubled = _use(bench, caller, seconds=_SECONDS)
        megabytes = {name: machine.peak_megabytes(name) for name in _COMMANDS}
    for name, statuses in troubles.answers.items():
        bench.say(f"  {name}: {dict(statuses)}")
    for name, seconds in troubled.items():
        median, usual = statistics.median(seconds), statistics.median(calm[name])
        measured = (
            f"median {median * 1000:.1f} ms ({usual * 1000:.1f} ms undisturbed),"
            f" slowest {max(seconds) * 1000:.0f} ms"
        )
        met = median <= 2 * usual and max(seconds) < 1
        yield Figure(f"{name}, beside every trouble", measured, "within 2x, and under 1 s", met)
    peaks = ", ".join(f"`{name}` {peak:.0f} MB" for name, peak in megabytes.items())
    met = max(megabytes.values()) < _MAX_MEGABYTES
    yield Figure("Peak memory meanwhile", peaks, f"under {_MAX_MEGABYTES} MB", met)
    waited = sum(seconds >= 10 for seconds in troubles.waited[:WAITERS])
    target = f"all {WAITERS}"
    yield Figure("Requests that waited their 10 s at once", str(waited), target, waited == WAITERS)


def _use(bench: Bench, caller: Caller, *, seconds: float) -> dict[str, list[float]]:
    times: dict[str, list[float]] = defaultdict(list)
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        payment = work.payment(len(times["A payment"]))
        times["A payment"].append(caller.until_webhook(bench, "/v1/sessions", **payment))
        unpaid = caller.post("/v1/sessions", amount=work.CARD, currency=work.CURRENCY)
        time.sleep(_PAUSE_SECONDS)
        cancel = f"/v1/sessions/{unpaid['id']}/cancel"
        times["A webhook"].append(caller.until_webhook(bench, cancel))
        time.sleep(_PAUSE_SECONDS)
        times["A list"].append(caller.send("GET", "/v1/sessions").seconds)
        time.sleep(_PAUSE_SECONDS)
    return times
