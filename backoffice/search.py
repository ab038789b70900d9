"""The one search box. Every look-up is an equality on an index, so none slows as tables grow."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from django.contrib import admin
from django.db import models, transaction
from django.db.models import QuerySet, Value
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from backoffice import layout, show, subjects
from backoffice.roles import Right
from intents.models import Intent
from outbox.db import rows
from outbox.models import Entry
from payments.base.text import UNSTORABLE
from payments.events.models import Event
from payments.ledger.models import Account, GiftCard, Transfer
from payments.sessions.models import Leg, RefundPart, Session

MOST = 50
_LONGEST = 2000

_ID = re.compile(r"(?<![a-z])([a-z]{2,4})_([0-9a-z]{26})")
_WRAPPING = "\"'`<>()[]{}#*.,;:!? \u2018\u2019\u201c\u201d\u201e\u00ab\u00bb"
_LAST_FOUR = re.compile(r"(?:.*\b(?:ending|ends) (?:in |with )?|[x*•·. -]*)([0-9a-z]{4})")
# What has no page of its own leads to the one that shows it.
_PARTS: dict[str, tuple[type[models.Model], str]] = {
    "leg": (Leg, "session_id"),
    "part": (RefundPart, "refund__session_id"),
    "evt": (Event, "subject"),
    "trf": (Transfer, "source"),
}


def page(request: HttpRequest) -> HttpResponse:
    layout.require(request, Right.VIEW)
    typed = _visible(request.GET.get("q", "")[:_LONGEST])
    found, shown = _find(typed)
    # An unknown reference can look like a card's number, and must not open a stranger's payment.
    guessed = shown not in ("", typed)
    results = list(_load(found))
    objects = [obj for _, group in results for obj in group]
    if len(objects) == 1 and not guessed:
        return redirect(show.page_url(type(objects[0]), objects[0].pk))
    tables = [layout.table(records.title, records.columns, group) for records, group in results]
    full = any(len(group) >= MOST for _, group in results)
    context: dict[str, Any] = {"query": shown, "tables": tables, "full": full, "guessed": guessed}
    return layout.page(request, "search", "Search", **context)


@transaction.atomic
def _find(typed: str) -> tuple[list[str], str]:
    """The ids of the pages that match, and as much of the text as may be shown again."""
    # PostgreSQL keeps no statistics for a partial index on an expression. It would expect many
    # matches, and read the table in the hope of reaching the limit soon.
    rows.execute(rows.Statement("SET LOCAL enable_seqscan = off"))
    if (found := _by_id(typed)) or not typed:
        return found, ""
    found = [*_by_name(_spellings(typed)), *_by_last_four(typed)]
    if not found and (last4 := _card_number(typed)[-4:]):
        return list(_by_last_four(last4)), last4
    return found, typed


def _visible(text: str) -> str:
    """Without what pasting brings along unseen, such as NUL and zero-width spaces."""
    kept = (c for c in UNSTORABLE.sub("", text) if unicodedata.category(c) != "Cf")
    return "".join(kept).strip()


def _by_id(typed: str) -> list[str]:
    """Ids anywhere in the text: alone, in an outbox key, a URL or a sentence."""
    text = unicodedata.normalize("NFKC", unquote(typed)).lower()
    matches = _ID.findall(text) or _ID.findall("".join(text.split()))
    if text.lstrip(_WRAPPING).startswith("webhook:"):
        matches = matches[:1]  # The event, and not the endpoint too.
    found: list[str] = []
    for prefix, rest in matches[:5]:
        if model := subjects.MODELS.get(prefix):
            found += _column(model._default_manager.filter(pk=f"{prefix}_{rest}"), "pk")
        elif prefix in _PARTS:
            model, owner = _PARTS[prefix]
            found += _column(model._default_manager.filter(id=f"{prefix}_{rest}"), owner)
    return found


def _spellings(typed: str) -> set[str]:
    """A reference may itself have quotes or a `#`, so the text as typed is always among them."""
    plain = " ".join(unicodedata.normalize("NFKC", typed).split())
    bare = plain.strip(_WRAPPING)
    after_label = bare.rpartition("#")[2].rpartition(": ")[2].strip(_WRAPPING)
    spellings = {typed, plain, plain[1:-1].strip() if plain[0] in "\"'“" else "", bare}
    spellings |= {f"#{bare}", bare.replace(" ", ""), after_label}
    if bare.lower().startswith(("http://", "https://")):
        spellings |= _ends_of_url(bare)
    return {_visible(spelling) for spelling in spellings} - {""}


def _ends_of_url(url: str) -> set[str]:
    try:
        parts = urlsplit(url)
    except ValueError:
        return set()
    values = [value for _, value in parse_qsl(parts.query)[:5]]
    return {unquote(parts.path.rstrip("/").rpartition("/")[2]), *values}


def _by_name(spellings: set[str]) -> Iterator[str]:
    # In a database with the C locale, `lower` leaves letters such as É alone.
    cased = {
        case(s) for s in spellings if not s.isascii() for case in (str.lower, str.upper, str.title)
    }
    wanted = [Lower(Value(spelling)) for spelling in spellings | cased]
    for among, column, result in (
        (Session.objects.filter(reference__isnull=False), "reference", "id"),
        (Intent.objects.filter(reference__isnull=False), "reference", "id"),
        (Account.objects.all(), "owner", "id"),
        (Leg.objects.filter(provider_reference__isnull=False), "provider_reference", "session_id"),
        (Intent.objects.filter(provider_reference__isnull=False), "provider_reference", "id"),
        (RefundPart.objects.all(), "provider_reference", "refund__session_id"),
        (Entry.objects.exclude(reference=""), "reference", "subject"),
    ):
        yield from _column(among.alias(name=Lower(column)).filter(name__in=wanted), result)


def _by_last_four(typed: str) -> Iterator[str]:
    plain = unicodedata.normalize("NFKC", typed).lower().strip(_WRAPPING)
    if match := _LAST_FOUR.fullmatch(plain):
        last4 = match[1].upper()
        yield from _column(GiftCard.objects.filter(last4=last4), "id")
        legs = Leg.objects.filter(type=Leg.Type.GIFT_CARD, last4=last4).order_by("-session_id")
        yield from _column(legs, "session_id")


def _card_number(typed: str) -> str:
    """The text without its separators, if it looks like a gift card's whole number."""
    compact = re.sub(r"[\s-]", "", typed.strip(_WRAPPING))
    grouped = re.fullmatch(r"(\w{4}[\s-]){3,}\w{1,4}", typed.strip(_WRAPPING))
    unbroken = re.fullmatch(r"\d{10,}|[0-9A-Za-z]{20}", compact)  # The second is a house code.
    return compact if grouped or unbroken else ""


def _column(matches: QuerySet[Any], column: str) -> list[str]:
    return list(matches.values_list(column, flat=True)[:MOST])


def _load(ids: list[str]) -> Iterator[tuple[Any, list[Any]]]:
    by_prefix = defaultdict(list)
    for found in ids:
        by_prefix[found.partition("_")[0]].append(found)
    for prefix, model in subjects.MODELS.items():
        records: Any = admin.site.get_model_admin(model)
        if objects := list(records.rows().filter(pk__in=by_prefix[prefix]).order_by("-pk")[:MOST]):
            records.prepare(objects)
            yield records, objects
