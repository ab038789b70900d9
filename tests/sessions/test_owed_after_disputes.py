"""What a dispute leaves for finance: failed refunds that are still owed, and overpayments."""

from datetime import timedelta

import pytest
from django.utils import timezone

from ops import audit
from outbox.models import Entry
from payments.sessions import expiry
from payments.sessions.models import RefundPart
from payments.sessions.outside import overpayments
from tests.support.driving import drain
from tests.support.operating import breaches
from tests.support.outside import finance, key_of, lacking
from tests.support.shop import card, gift


@pytest.fixture
def paid(shop):
    session = shop.pay(gift(), card())
    drain()
    return session


@pytest.mark.parametrize(("disputed", "left"), [(7000, 0), (5000, 2000), (4000, 3000)])
@pytest.mark.parametrize("fails_first", [True, False])
def test_a_lost_dispute_covers_a_failed_refund_until_it_is_won(
    shop, sandbox, paid, hear, disputed, left, fails_first
):
    shop.post(f"/v1/sessions/{paid['id']}/refunds", {"amount": 3000, "allocation": "card_first"})
    drain()
    key, outside = RefundPart.objects.get().key, sandbox.books.outside
    if fails_first:
        sandbox.books.take_back(key)
    reference = outside.dispute(key_of(paid), disputed).reference
    hear(paid)
    assert lacking() == (3000 if fails_first else 0)

    outside.update_dispute(reference, "lost")
    hear(paid)
    if not fails_first:
        sandbox.books.take_back(key)
    hear(paid)
    assert (lacking(), breaches()) == (left, [])

    outside.update_dispute(reference, "won")
    hear(paid)
    assert lacking() == 3000


@pytest.mark.parametrize("failure", ["gave way", "refused"])
@pytest.mark.parametrize(("decision", "owed"), [("won", 7000), ("lost", 0)])
def test_an_open_dispute_covers_nothing(shop, sandbox, paid, hear, failure, decision, owed):
    path = f"/v1/sessions/{paid['id']}/refunds"
    shop.post(path, {"leg": paid["legs"][1]["id"]})
    if failure == "refused":
        sandbox.books.decline_next("refund")
        drain()
    else:
        Entry.objects.filter(action="REFUND").update(due_at=timezone.now() + timedelta(minutes=1))
    dispute = sandbox.books.outside.dispute(key_of(paid))
    hear(paid)
    shop.post(path)  # The gift card's share.
    sandbox.books.outside.update_dispute(dispute.reference, decision)
    hear(paid)
    assert lacking() == owed


def test_failures_that_keep_coming_are_not_owed_beyond_a_lost_dispute(shop, sandbox, hear):
    paid = shop.pay(card())
    drain()
    outside = sandbox.books.outside
    outside.update_dispute(outside.dispute(key_of(paid)).reference, "lost")
    for amount in (7000, 6000):
        refund = outside.refund(key_of(paid), amount)
        hear(paid)
        sandbox.books.take_back(refund.reference)
        hear(paid)
        assert lacking() == 0


def test_audit_lists_an_overpayment_until_finance_closes_it(shop, sandbox, paid, hear):
    sandbox.books.outside.dispute(key_of(paid), 11000)
    hear(paid)
    lines = []
    audit.run(lines.append)
    with finance(shop, paid) as (_, session):
        overpayments.close(session)
    audit.run(lines.append)
    assert lines == [f"Overpaid: {paid['id']}, by 1000 minor units of EUR"]


@pytest.mark.parametrize("ending", ["cancel", "deadline"])
def test_an_overpayment_that_gift_money_covered_shows_when_the_session_ends(
    shop, sandbox, hear, clock, ending
):
    session = shop.session(gift(amount=3000), gift("gift_2000", amount=1000))
    drain()
    sandbox.books.outside.refund(key_of(session), 1000)
    sandbox.books.outside.dispute(key_of(session), 1000)
    assert hear(session)["amount_overpaid"] == 0

    if ending == "cancel":
        shop.post(f"/v1/sessions/{session['id']}/cancel")
    else:
        clock.shift(timedelta(days=1))
        expiry.sweep(10)

    assert (shop.reload(session)["amount_overpaid"], breaches()) == (1000, [])
