"""Answers a scrape."""

from collections import defaultdict
from collections.abc import Iterator

import orjson
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from ops.metrics import counters, gauges, reporting
from ops.models import CounterValue
from outbox.db import outages
from payments.api.authentication import bears

Series = dict[tuple[str, ...], float]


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
        stored: dict[str, Series] = defaultdict(dict)
        for name, labels, value in CounterValue.objects.values_list("name", "labels", "value"):
            stored[name][tuple(orjson.loads(labels))] = value
        for counter in counters.ALL:
            family = _histogram if isinstance(counter, counters.Histogram) else _counter
            yield family(counter, stored[counter.name])


def _counter(counter: counters.Counter, series: Series) -> Metric:
    family = CounterMetricFamily(counter.name, counter.help, labels=counter.labels)
    for labels, value in sorted(series.items()):
        family.add_metric(labels, value)
    return family


def _histogram(histogram: counters.Counter, series: Series) -> Metric:
    family = HistogramMetricFamily(histogram.name, histogram.help, labels=histogram.labels)
    grouped: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    for stored, value in sorted(series.items()):
        grouped[stored[:-1]][stored[-1]] = value
    for labels, parts in grouped.items():
        family.add_metric(labels, counters.Histogram.buckets(parts), parts.get("sum", 0))
    return family


def _text(status: int, body: str | bytes) -> HttpResponse:
    return HttpResponse(
        body,
        status=status,
        content_type="text/plain; version=0.0.4; charset=utf-8",
        headers={"Cache-Control": "no-store"},
    )
