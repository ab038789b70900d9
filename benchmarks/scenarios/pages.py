"""Every page, filter and search of the back-office, on ten sessions and on a million."""

import html
import re
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from backoffice import show
from backoffice.actions.base import ACTIONS
from backoffice.models import DeadLetter
from benchmarks.bench import Bench
from benchmarks.results import Figure, Finding
from benchmarks.wide import staff, timing, worlds
from benchmarks.wide.caller import Caller
from benchmarks.wide.worlds import World
from outbox.models import Entry, State
from payments.base.encryption import Secret
from payments.ledger.models import Account
from payments.sessions.models import Leg, Session

_NEXT = re.compile(r'<a(?=[^>]*rel="next")[^>]*href="([^"]*)"')
# A page of fifty rows that read something for each of them would pass this.
_MAX_QUERIES = 30

Visit = tuple[str, str]  # A name that is the same in both worlds, and the URL.


def run(bench: Bench) -> Iterator[Finding]:
    times, queries = [], []
    for world in worlds.both(bench):
        with world.serving(bench) as shop:
            client = staff.log_in()
            viewer = staff.caller(client, shop.port)
            urls = dict([*_lists(world, viewer), *_records(world), *_searches(world)])
            times.append({n: timing.median_ms(partial(viewer.send, "GET", urls[n])) for n in urls})
            queries.append(max(_queries(client, url) for url in urls.values()))
    yield from timing.slowest(bench, "pages and searches", *times)
    few, many = queries
    value, target = f"{many} ({few} on ten)", f"at most {_MAX_QUERIES}"
    yield Figure("The most queries for one page", value, target, many <= _MAX_QUERIES)


def _lists(world: World, viewer: Caller) -> Iterator[Visit]:
    yield "dashboard", "/admin/"
    for model, records in staff.pages().items():
        name, url = staff.title(records), show.list_url(model)
        yield name, url
        form: Any = getattr(records, "filters", forms.Form)
        filters = {} if model is DeadLetter else dict(_filters(world, form.base_fields))
        for label, query in filters.items():
            yield f"{name}, {label}", f"{url}?{urlencode(query)}"
        deep = f"{url}?{urlencode(filters.get('until long ago', {}))}"
        if following := _NEXT.search(viewer.send("GET", deep).body.decode()):
            yield f"{name}, a deep page", f"{url}?{html.unescape(following[1]).partition('?')[2]}"


def _filters(world: World, fields: dict[str, Any]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each value of each filter, alone and for a large, a small and an idle merchant."""
    busiest = Leg.objects.get(id=world.samples["paid"]["legs"][1]["id"]).provider_id
    day = timing.long_ago().date().isoformat()
    values = {
        "since": {"long ago": day},
        "until": {"long ago": day},
        "account": {"busy": world.busy_wallet, "quiet": world.quiet_wallet},
        "currency": {"common": "EUR", "unused": "JPY"},
        "review_reason": {"limit": "limit"},
        "destination": {"busy": busiest},
    }
    alone: dict[str, dict[str, str]] = {}
    for name in fields.keys() - {"merchant"}:
        choices = values.get(name) or {value: value for value, _ in fields[name].choices if value}
        alone |= {f"{name} {label}": {name: value} for label, value in choices.items()}
    # The links that set these two always set the other as well.
    companions = {"currency": {"owed": "yes"}, "review_reason": {"status": "MANUAL_REVIEW"}}
    for query in alone.values():
        query.update(companions.get(next(iter(query)), {}))
    yield from alone.items()
    for size, merchant in world.merchants.items() if "merchant" in fields else ():
        yield f"{size} merchant", {"merchant": merchant}
        for label, query in alone.items():
            yield f"{size} merchant, {label}", query | {"merchant": merchant}


def _records(world: World) -> Iterator[Visit]:
    """The oldest of each model is the largest merchant's, and has the longest past."""
    targets = {
        model: model._default_manager.order_by("pk").values_list("pk", flat=True).first()
        for model in staff.pages()
    }
    dead = Entry.objects.filter(state=State.DEAD, subject=world.samples["stuck"]["id"])
    targets |= {Account: world.busy_wallet, Session: world.samples["ten legs"]["id"]}
    targets[Entry] = targets[DeadLetter] = dead.values_list("key", flat=True)[0]
    for model, target in targets.items():
        if target:
            yield f"one of {staff.title(staff.pages()[model])}", show.page_url(model, target)
    for kind, session in world.samples.items():
        yield f"a session, {kind}", show.page_url(Session, session["id"])
    busiest = Leg.objects.get(id=world.samples["paid"]["legs"][1]["id"]).provider
    yield "the busiest provider", show.page_url(type(busiest), busiest.id)
    for name, action in ACTIONS.items():
        if not action.model:
            yield f"confirm {name}", show.action_url(name)
        elif target := targets.get(action.model):
            yield f"confirm {name}", show.action_url(name, target)


def _searches(world: World) -> Iterator[Visit]:
    session = world.samples["paid"]
    gift = Leg.objects.get(id=session["legs"][0]["id"])
    texts = {
        "an id": session["id"],
        "a leg's id": gift.id,
        "a reference": f"#{session['reference'].upper()}",
        "a provider's reference": gift.provider_reference,
        "an owner": Account.objects.get(id=world.busy_wallet).owner,
        "a common last four": gift.last4,
        "an unknown card number": "6006 4900 0000 ZZZZ",
        "nothing": "Où est ma commande ?",
    }
    for name, text in texts.items():
        yield f"search for {name}", f"/admin/search/?{urlencode({'for': Secret.seal(text).stored})}"


def _queries(client: Client, url: str) -> int:
    with CaptureQueriesContext(connection) as queries:
        client.get(url)
    return len(queries)
