"""What commit 56cb8b0 did to write the data beside this file. It runs on that commit's code."""

import gzip
import json
import os
import subprocess
from datetime import timedelta
from pathlib import Path

from config.embedded import programs
from django.conf import settings
from django.utils import timezone

from outbox import calling, entries, units
from outbox.models import Doubt, Entry, State
from payments.sessions import expiry
from tests.support.driving import claim, drain, step
from tests.support.shop import card, gift
from tests.support.staff import Staff
from tests.support.wallets import invoice, p2p, payout, wallet

HOURS = 3 * 3600


def test_story(shop, wallets, sandbox, receiver, clock, postgres, settings, monkeypatch):
    settings.PUBLIC_URL = "http://paykeel.invalid"
    settings.ALLOWED_HOSTS = ["testserver"]
    performed, perform = [], sandbox.books.perform

    def note(body):
        try:
            return perform(body)
        finally:
            if (done := sandbox.books.find(body["key"])) and not any(
                it["reference"] == done.reference for it in performed
            ):
                performed.append({"body": body, "reference": done.reference})

    monkeypatch.setattr(sandbox.books, "perform", note)
    story = Story(shop, wallets, sandbox, receiver, clock)
    story.finished()
    story.dead_letters()
    story.waiting()
    story.in_flight()
    story.write(Path(os.environ["RECORD_TO"]), postgres, performed)


class Story:
    def __init__(self, shop, wallets, sandbox, receiver, clock):
        self.shop, self.wallets, self.sandbox = shop, wallets, sandbox
        self.receiver, self.clock = receiver, clock
        self.named = {}

    def pay(self, name, gifts="3000", cards="ok", **terms):
        """Each payment has cards of its own, so that the provider's books tell them apart."""
        legs = [gift(f"gift_{gifts}_{name}"), card(f"card_{cards}_{name}")]
        terms = {"expires_in": HOURS, "submit": True, "reference": name, **terms}
        self.named[name] = self.shop.session(*legs, **terms)["id"]
        return f"/v1/sessions/{self.named[name]}"

    def start(self, name, body):
        self.named[name] = self.wallets.start(body)["id"]

    def finished(self):
        shop, wallets, named = self.shop, self.wallets, self.named
        self.endpoint = shop.post("/v1/webhook-endpoints", {"url": self.receiver.url})
        named["ada"], named["bob"], fees = wallets.open(90000), wallets.open(), wallets.open()
        wallets.fee(fees, fixed=25)
        wallets.limit(20000, period="TRANSACTION", action="review")
        self.start("transfer", p2p(named["ada"], named["bob"], 1000))
        self.start("paid_out", payout(named["ada"], 1100, "payout_ok_paid_out"))
        self.house_card = wallets.gift_card(5000)
        legs = [gift(self.house_card["code"], amount=2000), wallet(named["ada"], amount=8000)]
        legs[0]["provider"] = "house"
        named["house"] = shop.pay(*legs)["id"]
        self.pay("paid", metadata={"note": 'Café "été"', "lines": [1, 2.5, None]})
        refunded, short = self.pay("refunded"), self.pay("short", capture="manual")
        self.pay("declined", cards="decline")
        self.pay("expired", submit=False, expires_in=1)
        self.request = {"amount": 500, "currency": "EUR"}
        named["keyed"] = shop.post("/v1/sessions", self.request, key="order-1")["id"]
        drain()
        shop.post(f"{refunded}/refunds", {"amount": 4000, "reason": "Returned"})
        shop.post(f"{short}/capture", {"amount": 8000})
        self.clock.shift(2)
        expiry.sweep(10)
        drain()
        Staff("ana", "support").read("/admin/")

    def dead_letters(self):
        self.receiver.answer(500)
        gone = self.shop.post("/v1/webhook-endpoints", {"url": f"{self.receiver.url}/gone"})
        self.pay("undo_refused", gifts="undo_declined_3000", cards="decline")
        self.pay("exhausted", cards="silent")
        self.start("payout_unknown", payout(self.named["ada"], 1200, "payout_silent_unknown"))
        schedule, settings.OUTBOX_RETRY_SCHEDULE = settings.OUTBOX_RETRY_SCHEDULE, []
        drain()
        settings.OUTBOX_RETRY_SCHEDULE = schedule
        self.shop.request("DELETE", f"/v1/webhook-endpoints/{gone['id']}")
        self.named["deleted_endpoint"] = gone["id"]

    def waiting(self):
        shop, named = self.shop, self.named
        self.pay("collecting", submit=False)
        self.pay("challenged", cards="3ds")
        self.pay("pending", cards="pending")
        self.pay("authorized", capture="manual")
        refunding = self.pay("refunding", cards="refund_pending")
        checkout = {"checkout": {"locale": "fr"}, "return_url": "https://shop.invalid/thanks"}
        named["checkout"] = shop.session(gift("gift_3000_checkout"), **checkout)["id"]
        self.start("invoice", invoice(named["bob"], 1300, expires_in=HOURS))
        self.start("in_review", p2p(named["ada"], named["bob"], 25000))
        self.start("payout_pending", payout(named["ada"], 1400, "payout_pending_pending"))
        drain()
        shop.post(f"{refunding}/refunds")
        self.pay("reply_lost", cards="lost_reply")
        drain()

    def in_flight(self):
        shop = self.shop
        capturing, canceled = (self.pay(n, capture="manual") for n in ("capturing", "canceling"))
        drain()
        self.pay("rolling_back", cards="decline")
        for _ in range(3):
            step()
        shop.post(f"{capturing}/capture")
        for claimed in claim():  # A worker made these calls, and died before it recorded them.
            if claimed.entry.subject == self.named["capturing"]:
                calling.call(claimed)
        shop.post(f"{canceled}/cancel")
        self.pay("queued")
        self.pay("restored")
        Doubt.objects.create(subject=self.named["restored"], since=timezone.now())
        self.start("payout_queued", payout(self.named["ada"], 1500, "payout_ok_queued"))
        with units.begin("staff:ana") as unit:
            entries.pause(unit, shop.providers["bank"].id, reason="Maintenance")
        assert Entry.objects.filter(state=State.DEAD).count() > 3

    def write(self, folder, postgres, performed):
        shop, shown = self.shop, {}
        lists = "sessions refunds intents accounts gift-cards limits fee-rules webhook-endpoints"
        parts = {"sessions": "history", "intents": "history", "accounts": "entries"}
        parts["webhook-endpoints"] = "deliveries"
        for route in lists.split():
            for listed in shop.get(f"/v1/{route}?limit=100")["results"]:
                path = f"/v1/{route}/{listed['id']}"
                shown[path] = shop.get(path)
                if part := parts.get(route):
                    query = "" if part == "history" else "?limit=100"
                    shown[f"{path}/{part}{query}"] = {
                        "results": shop.get(f"{path}/{part}{query}")["results"]
                    }
        shown["/v1/events?limit=1000"] = shop.get("/v1/events?limit=1000")
        world = {
            "written_at": (timezone.now() + timedelta(seconds=1)).isoformat(),
            "settings": {
                name: getattr(settings, name)
                for name in ("SECRET_KEY", "ENCRYPTION_KEYS", "PUBLIC_URL")
            },
            "merchant": shop.id,
            "api_key": shop.api_key,
            "endpoint": self.endpoint,
            "house_card": self.house_card,
            "keyed_request": self.request,
            "named": self.named,
            "performed": performed,
            "shown": shown,
        }
        dump = [programs.find() / "pg_dump", "--no-owner", "--inserts", postgres.url()]
        lines = subprocess.check_output(dump).splitlines(keepends=True)
        sql = b"".join(line for line in lines if not line.startswith((b"--", b"\\")))
        (folder / "database.sql.gz").write_bytes(gzip.compress(sql, mtime=0))
        (folder / "world.json.gz").write_bytes(gzip.compress(json.dumps(world).encode(), mtime=0))
