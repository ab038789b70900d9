"""A merchant, as tests use one: through the API."""

import json
import uuid

from django.test import Client

from outbox.db import units
from payments.merchants import operations as merchants
from payments.providers import accounts
from payments.providers.models import Kind


class Shop:
    def __init__(self, name="Test shop", time_zone="UTC"):
        with units.begin("test") as unit:
            self.merchant = merchants.create(unit, name, time_zone=time_zone)
            self.api_key = merchants.issue_key(unit, self.merchant)
        self.id = self.merchant.id
        self.providers = {}

    def add_provider(self, name, kind, settings, driver="connector"):
        with units.begin("test") as unit:
            self.providers[name] = accounts.add(
                unit, self.id, name, kind=Kind(kind), driver=driver, settings=settings
            )
        return self.providers[name]

    def request(self, method, path, body=None, *, key="", headers=None):
        """The raw response. A POST gets a fresh idempotency key unless `key` is given, or None."""
        sent = {"Authorization": f"Bearer {self.api_key}", **(headers or {})}
        if key is not None and method == "POST":
            sent["Idempotency-Key"] = key or str(uuid.uuid4())
        data = body if isinstance(body, bytes | str) else "" if body is None else json.dumps(body)
        return Client().generic(method, path, data, "application/json", headers=sent)

    def ok(self, method, path, body=None, **options):
        response = self.request(method, path, body, **options)
        assert response.status_code in (200, 201), response.content
        return response.json()

    def get(self, path):
        return self.ok("GET", path)

    def post(self, path, body=None, **options):
        return self.ok("POST", path, body, **options)

    def refused(self, method, path, body=None, **options):
        """The problem's `(status, code)`."""
        response = self.request(method, path, body, **options)
        assert response["Content-Type"] == "application/problem+json", response.content
        return response.status_code, response.json()["code"]

    def events(self):
        return self.get("/v1/events?limit=1000")["results"]

    def event_types(self):
        return [event["type"] for event in self.events()]

    def session(self, *legs, amount=10000, **options):
        """Creates a session in EUR, without submitting it unless told to."""
        body = {"amount": amount, "currency": "EUR", "legs": list(legs), **options}
        return self.post("/v1/sessions", body)

    def pay(self, *legs, **options):
        return self.session(*legs, submit=True, **options)

    def reload(self, obj):
        """The present state of a session, a refund or an intent."""
        route = {"ses": "sessions", "ref": "refunds", "int": "intents"}[obj["id"][:3]]
        return self.get(f"/v1/{route}/{obj['id']}")


def gift(token="gift_3000", **more):
    return {"type": "gift_card", "token": token, **more}


def card(token="card_ok", **more):
    return {"type": "card", "token": token, **more}
