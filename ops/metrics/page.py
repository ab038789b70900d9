"""Answers a scrape."""

from collections import defaultdict
from collections.abc import Iterator

import orjson
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from prometheus_client import generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from ops.metrics import counters, gauges, reporting
from ops.models import CounterValue
from outbox.db import outages
from payments.api.authentication import bears


def serve(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return _text(404, "Set METRICS_TOKEN to open /metrics.\n")
    if not bears(request.headers, settings.METRICS_TOKEN):
        response = _text(401, "Send METRICS_TOKEN as `Authorization: Bearer <token>`.\n")
        response["WWW-Authenticate"] = "Bearer"
        return response
    try:
        reporting.flush()
        return _text(200, generate_latest(_Everything()))
    except outages.ERRORS:
        return _text(503, "The database is unreachable.\n")


class _Everything(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from gauges.collect()
        stored: dict[str, counters.Series] = defaultdict(dict)
        for name, labels, value in CounterValue.objects.values_list("name", "labels", "value"):
            stored[name][tuple(orjson.loads(labels))] = value
        for counter in counters.ALL:
            yield counter.family(stored[counter.name])


def _text(status: int, body: str | bytes) -> HttpResponse:
    return HttpResponse(
        body,
        status=status,
        content_type="text/plain; version=0.0.4; charset=utf-8",
        headers={"Cache-Control": "no-store"},
    )
