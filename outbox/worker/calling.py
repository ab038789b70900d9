"""The second step of a try: make the call, under its deadline, with no transaction open."""

import time
from dataclasses import dataclass

import structlog

from outbox import http
from outbox.handlers import Result, Verdict
from outbox.worker.claiming import Claim

log = structlog.get_logger(__name__)


@dataclass(frozen=True, slots=True)
class Report:
    claim: Claim
    result: Result
    seconds: float


def call(claim: Claim) -> Report:
    """Never raises: a call that crashes may have had its effect, like one that timed out."""
    started = time.monotonic()
    if started >= claim.deadline:
        late = Result(Verdict.RETRY, "late", "The worker stalled before the call.", sent=False)
        return Report(claim, late, 0)
    try:
        with http.deadline(claim.deadline):
            result = claim.call()
    except Exception as error:
        log.exception("call crashed", entry=claim.entry.key, object=claim.entry.subject)
        result = Result(Verdict.RETRY, "error", f"The call raised {type(error).__name__}.")
    return Report(claim, result, time.monotonic() - started)
