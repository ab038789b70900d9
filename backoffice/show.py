"""Values as people read them. Whatever returns markup escapes what it is given."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode, urlsplit

from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html

from payments.base import money as currencies

_TONES = {
    "good": "COMPLETED CAPTURED SUCCEEDED SETTLED ACTIVE DONE POSTED DELIVERED REPAID WON APPROVED"
    " MATCHED",
    "bad": "FAILED DEAD DEAD_LETTER DECLINED FAILING FROZEN LOCKED LOST",
    "warn": "ROLLING_BACK CANCELING RELEASING MANUAL_REVIEW PARTIALLY_SUCCEEDED PAUSED RETRYING"
    " DIFFERENT OPEN INQUIRY READY WAITING",
    "busy": "COLLECTING PROCESSING AUTHORIZED PENDING REQUIRES_ACTION HELD SETTLING QUEUED"
    " RECEIVING CHECKING IMPORTING",
}
_TONE = {status: tone for tone, statuses in _TONES.items() for status in statuses.split()}
_SPANS = (("d", timedelta(days=1)), ("h", timedelta(hours=1)), ("min", timedelta(minutes=1)))


def money(amount: int | None, currency: str) -> str:
    return "" if amount is None else currencies.display(amount, currency)


def amount(value: int | None, currency: str) -> str:
    return format_html('<span class="bo-amount">{}</span>', money(value, currency))


def moment(at: datetime) -> str:
    try:
        local = timezone.localtime(at)
    except OverflowError:  # The end of 9999 often stands for "never", and is in 10000 further east.
        local = at.astimezone(UTC)
    return f"{local.day} {local:%b %Y, %H:%M:%S %Z}"


def time(at: datetime | None) -> str:
    return format_html('<time datetime="{}">{}</time>', at.isoformat(), moment(at)) if at else ""


def span(length: timedelta) -> str:
    """Such as `3 h`: rounded down to its largest unit."""
    for name, unit in _SPANS:
        if length >= unit:
            return f"{length // unit} {name}"
    return f"{max(0, int(length.total_seconds()))} s"


def age(at: datetime) -> str:
    return span(timezone.now() - at)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def noted(value: str, note: str) -> str:
    """A table's cell, with a remark under it."""
    return format_html('{}<small class="bo-subtle">{}</small>', value, note) if note else value


def words(code: str | None) -> str:
    return (code or "").replace("_", " ").lower()


def tone(status: str) -> str:
    return _TONE.get(status.upper(), "plain")


def badge(status: str) -> str:
    label = words(status).capitalize()
    return format_html('<span class="bo-badge bo-{}">{}</span>', tone(status), label)


def code(text: object) -> str:
    return format_html("<code>{}</code>", text) if text else ""


def checkbox(pk: str) -> str:
    return format_html('<input type="checkbox" name="id" value="{0}" aria-label="Choose {0}">', pk)


def document(value: dict[str, Any]) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) if value else ""


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def address(url: str) -> str:
    """A URL without the parts where people put credentials."""
    parts = urlsplit(url)
    query = "?…" if parts.query else ""
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}{query}"


def anchor(url: str, text: object) -> str:
    return format_html('<a class="bo-link" href="{}">{}</a>', url, text)


def external(url: str, text: object) -> str:
    """A link to another site, which is not told the address of this page."""
    markup = '<a class="bo-link" href="{}" target="_blank" rel="noreferrer">{}&nbsp;↗</a>'
    return format_html(markup, url, text)


def link(model: type[models.Model], pk: object, text: object = "") -> str:
    return anchor(page_url(model, pk), text or code(pk)) if pk else ""


def page_url(model: type[models.Model], pk: object) -> str:
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_change", args=[pk])


def list_url(model: type[models.Model], **filters: Any) -> str:
    url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
    return f"{url}?{urlencode(filters)}" if filters else url


def action_url(name: str, target: object = "") -> str:
    url = reverse("admin:do", args=[name])
    return f"{url}?{urlencode({'id': target})}" if target else url
