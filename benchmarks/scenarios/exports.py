"""Each CSV export, of one day and of five, and the server's peak memory after each."""

from collections.abc import Iterator
from datetime import timedelta

from backoffice import show
from benchmarks import machine
from benchmarks.bench import Bench
from benchmarks.results import Figure, Finding
from benchmarks.wide import staff, timing, worlds

_MAX_GROWTH = 1.2


def run(bench: Bench) -> Iterator[Finding]:
    _, world = worlds.both(bench)
    last = timing.long_ago().date() + timedelta(days=5)
    for model, records in staff.pages().items():
        if not getattr(records, "exported", None):
            continue
        with world.serving(bench) as shop:
            viewer, peaks, told = staff.caller(staff.log_in(), shop.port), [], []
            for days in (1, 5):
                first = last - timedelta(days=days - 1)
                url = f"{show.list_url(model)}?export=comma&since={first}&until={last}"
                reply = viewer.send("GET", url)
                rows = reply.body.count(b"\n") - 1
                peaks.append(machine.peak_megabytes("serve"))
                told.append(f"{rows:,} rows in {reply.seconds:.1f} s, {peaks[-1]:.0f} MB")
        flat = peaks[1] < peaks[0] * _MAX_GROWTH
        yield Figure(f"Export of {staff.title(records)}", "; ".join(told), "flat memory", flat)
