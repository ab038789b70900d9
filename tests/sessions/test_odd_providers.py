"""One provider's oddity never stops another's payments, or its own."""

from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from outbox.models import Entry, Try
from payments.providers.contract import Driver
from payments.providers.drivers.connector import Connector
from payments.providers.models import Provider
from payments.sessions import expiry
from tests.support.driving import drain
from tests.support.shop import card, gift


@pytest.mark.parametrize("never", ["9999-12-31T23:59:59-10:00", "0001-01-01T00:00:00+00:00"])
def test_a_placeholder_for_when_a_hold_lapses_is_taken_as_no_date(shop, monkeypatch, never):
    def with_placeholder(driver, operation):
        return replace(send(driver, operation), expires_at=datetime.fromisoformat(never))

    send = Connector.send
    monkeypatch.setattr(Connector, "send", with_placeholder)
    session = shop.pay(card(), capture="manual")
    drain()

    session = shop.reload(session)
    assert session["status"] == "AUTHORIZED"
    left = datetime.fromisoformat(session["expires_at"]) - timezone.now()
    assert timedelta(days=6) < left < timedelta(days=7)


def test_a_driver_that_is_not_installed_holds_up_only_its_own_provider(shop, monkeypatch):
    by_gift, by_card = shop.pay(gift(amount=100), amount=100), shop.pay(card())
    Provider.objects.filter(name="gifts").update(driver="uninstalled")
    monkeypatch.setattr("payments.providers.drivers._opened", {})
    drain()

    assert shop.reload(by_card)["status"] == "COMPLETED"
    assert shop.reload(by_gift)["status"] == "PROCESSING"
    assert Entry.objects.get(subject=by_gift["id"]).first_sent_at is None
    assert "There is no driver 'uninstalled'" in Try.objects.filter(outcome="unknown")[0].detail


def test_a_driver_that_crashes_as_it_starts_holds_up_only_its_own_provider(shop, monkeypatch):
    def start(driver, provider, settings):
        if provider.name == "gifts":
            raise KeyError(settings["secret"])
        Driver.__init__(driver, provider, settings)

    by_gift, by_card = shop.pay(gift(amount=100), amount=100), shop.pay(card())
    monkeypatch.setattr(Connector, "__init__", start)
    monkeypatch.setattr("payments.providers.drivers._opened", {})
    drain()

    assert shop.reload(by_card)["status"] == "COMPLETED"
    assert Entry.objects.get(subject=by_gift["id"]).first_sent_at is None
    assert Try.objects.filter(outcome="unknown")[0].detail == "The driver raised KeyError."


def test_a_session_that_cannot_expire_keeps_no_other_from_it(shop, clock):
    broken, sound = (shop.session(gift(amount=100), expires_in=seconds) for seconds in (60, 61))
    Entry.objects.filter(subject=broken["id"]).delete()
    clock.shift(100)

    assert expiry.sweep(10) == {"sessions expired": 1}
    assert [shop.reload(it)["status"] for it in (broken, sound)] == ["COLLECTING", "EXPIRED"]
