"""Runs sides in turn, round after round, so that a slow spell of the machine hits them alike."""

from collections.abc import Callable, Mapping

from benchmarks.bench import Bench
from benchmarks.results import Sample, Score, latency

Trial = Callable[[], Sample]
# A side is one trial, or one for each setting that may suit it, by the setting's name.
Side = Trial | Mapping[str, Trial]


def hold(bench: Bench, sides: Mapping[str, Side]) -> list[Score]:
    """One score for each side. The first round tries all its settings, and keeps the fastest."""
    entrants = [_tune(bench, name, side) for name, side in sides.items()]
    for _ in range(bench.options.rounds - 1):
        for score, trial in entrants:
            score.samples.append(_run(bench, score.side, trial))
    return [score for score, _ in entrants]


def _tune(bench: Bench, name: str, side: Side) -> tuple[Score, Trial]:
    trials = [(name, side)] if callable(side) else [(f"{name}, {s}", side[s]) for s in side]
    if bench.options.quick:
        del trials[1:]
    tried = [(Score(label, [_run(bench, label, trial)]), trial) for label, trial in trials]
    return max(tried, key=lambda entrant: entrant[0].rate)


def _run(bench: Bench, label: str, trial: Trial) -> Sample:
    sample = trial()
    waits = f", {latency(sample.seconds)}" if sample.seconds else ""
    bench.say(f"  {label}: {sample.rate:,.0f}/s, {sample.cpu_ms:.2f} ms of CPU each{waits}")
    return sample
