"""Times workers that are clearing a backlog, by when their calls reach the stub."""

from benchmarks import machine
from benchmarks.bench import Bench
from benchmarks.results import Sample
from benchmarks.stub.books import Books

_WARM_UP = 0.1


def drain(bench: Bench, pieces: int, *, secret: str) -> tuple[Sample, Books]:
    """Waits for one webhook for each piece of work. Call it as soon as the workers are started.

    The clock starts after a tenth of the calls, so starting up and connecting cost a side nothing.
    """
    bench.wait_for(bench.stub.calls, "the first call")
    cpu, calls_before = bench.cpu_seconds(), bench.stub.calls()
    bench.wait_for(lambda: bench.stub.webhooks() >= pieces, f"{pieces} webhooks", every=0.1)
    cpu, megabytes = bench.cpu_seconds() - cpu, machine.peak_megabytes("run_outbox")
    books = bench.stub.books(secret)
    calls = len(books.times)
    seconds = books.times[-1] - books.times[int(calls * _WARM_UP)]
    cpu_ms = 1000 * cpu / (pieces * max(1, calls - calls_before) / calls)
    return Sample(pieces * (1 - _WARM_UP) / seconds, cpu_ms, megabytes=megabytes), books
