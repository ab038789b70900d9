"""What every driver that reads movements, or has a feed, must do."""

from contextlib import suppress
from datetime import timedelta

import pytest
from django.utils import timezone

from outbox import http
from payments.base.failures import Failure
from payments.providers.contract import Change, Garbled, Status, Unknown
from payments.sandbox import feed
from tests.support.fakes.server import AFTER, BEFORE, Reply

readers = pytest.mark.parametrize("rig", ["connector", "stripe", "payplug"], indirect=True)
followers = pytest.mark.parametrize("rig", ["connector", "stripe"], indirect=True)
# A page of Stripe's events may be far over the usual limit.
FAULTS = [kind for kind in BEFORE + AFTER if kind != "oversized"]


def paid(rig, **details):
    hold = rig.done("authorize", **details)
    return hold, rig.done("capture", of=hold, **details)


def summary(hold):
    return sorted((it.type, it.amount, it.status) for it in hold.movements())


def names(change, hold):
    return hold.entry.key == change.key or hold.reference == change.reference


class Follower:
    def __init__(self, rig):
        self.driver, self.cursor, self.since = rig.driver(), "", timezone.now()

    def page(self):
        page = self.driver.changes(self.cursor, self.since)
        self.cursor = page.cursor
        return page

    def news(self, *ours):
        """The changes so far that none of these jobs caused."""
        pages = [self.page()]
        while pages[-1].more:
            pages.append(self.page())
        known = {job.entry.key for job in ours}
        return [it for page in pages for it in page.changes if it.caused_by not in known]


@readers
def test_our_movements_can_be_told_from_those_made_outside(rig):
    hold = rig.done("authorize")
    assert hold.movements() == []
    capture = rig.done("capture", of=hold)
    ours = rig.done("refund", of=capture, amount=1500)
    theirs = rig.outside.refund(hold.reference, 1500)

    first, *refunds = hold.movements()
    assert (first.type, first.reference, first.amount) == ("capture", capture.reference, 5000)
    assert {(it.type, it.reference, it.key, it.amount, it.currency) for it in refunds} == {
        ("refund", ours.reference, ours.entry.key, 1500, "EUR"),
        ("refund", theirs, "", 1500, "EUR"),
    }


@readers
def test_an_outside_refund_is_not_taken_for_ours_that_never_arrived(rig):
    hold, capture = paid(rig)
    rig.outside.refund(hold.reference, 1500)
    assert rig.job("refund", of=capture, amount=1500).look_up().status is Status.ABSENT
    assert rig.job("refund", of=capture, amount=4000).finish() == "declined"
    assert rig.money()[0] == 3500


@readers
@pytest.mark.parametrize("lost", [False, True])
def test_an_outside_capture_of_another_amount_is_not_ours_and_can_be_refunded(rig, lost):
    hold = rig.done("authorize")
    ours = rig.job("capture", of=hold)
    if lost:
        rig.server.spoil("drop_before")
        assert ours.attempt() == "unknown"
    rig.outside.capture(hold.reference, 3000)

    assert (ours.finish(), ours.answer.code) == ("declined", "already_captured")
    release = rig.job("release", of=hold)
    assert (release.finish(), release.answer.code) == ("declined", "already_captured")
    assert hold.look_up().amount == 5000
    [capture] = [it for it in hold.movements() if it.status == "succeeded"]
    assert (capture.type, capture.amount, capture.key) == ("capture", 3000, "")
    assert capture.reference != ours.reference

    refund = rig.job("refund", of=hold, amount=3000)
    refund.entry.payload["original_reference"] = capture.reference
    assert (refund.finish(), rig.money()) == ("succeeded", (0, 0, 0))


@readers
def test_an_outside_release_ends_the_hold_once(rig):
    hold = rig.done("authorize")
    rig.outside.release(hold.reference)
    capture = rig.job("capture", of=hold)
    assert (capture.finish(), capture.answer.failure) == ("declined", Failure.HOLD_EXPIRED)
    rig.done("release", of=hold)
    assert [it for it in summary(hold) if it[2] != "declined"] == [("release", 5000, "succeeded")]


@pytest.mark.parametrize("rig", ["connector", "payplug"], indirect=True)
def test_a_lapse_is_a_release(rig):
    hold = rig.done("authorize")
    rig.clock.shift(timedelta(days=8))
    assert summary(hold) == [("release", 5000, "succeeded")]


@followers
def test_disputes_and_a_refund_that_fails_later(rig):
    hold, _ = paid(rig)
    rig.outside.fail_refund(rig.outside.refund(hold.reference, 1000))
    first = rig.outside.dispute(hold.reference, 6000)
    dispute = hold.movements()[-1]
    assert (dispute.reference, dispute.status, dispute.reason) == (first, "open", "fraudulent")
    assert round((dispute.respond_by - timezone.now()) / timedelta(days=1)) == 10
    assert dispute.url.startswith("http")

    rig.outside.decide(first, "lost")
    rig.outside.decide(rig.outside.dispute(hold.reference, 200), "won")
    assert summary(hold)[1:] == [
        ("dispute", 200, "won"),
        ("dispute", 6000, "lost"),
        ("refund", 1000, "declined"),
    ]
    assert (rig.books.taken(), rig.books.disputed()) == (5000, 6000)


@readers
@pytest.mark.parametrize(
    "garbage",
    [b'"amount": "lots"', b'"amount": -1', b'"amount": 12.5', b'"amount": 1234, "currency": "usd"'],
)
def test_a_garbled_movement_spoils_no_other(rig, garbage):
    hold, _ = paid(rig)
    garbled = rig.outside.refund(hold.reference, 1234)
    rig.outside.refund(hold.reference, 1000)
    honest = rig.server.provider

    def provider(request):
        body = honest(request).body.replace(b', "currency": "EUR"', b"")
        return Reply(
            200, body.replace(b', "currency": "eur"', b"").replace(b'"amount": 1234', garbage)
        )

    rig.server.provider = provider
    found = hold.movements()
    assert [it.reference for it in found if isinstance(it, Garbled)] == [garbled]
    assert [it.amount for it in found if not isinstance(it, Garbled)] == [5000, 1000]


@readers
def test_a_spoiled_read_is_unknown_and_never_a_shorter_list(rig):
    hold, _ = paid(rig)
    rig.outside.refund(hold.reference, 1000)
    rig.server.requests.clear()
    whole = hold.movements()
    for call in range(len(rig.server.requests)):
        for kind in FAULTS:
            rig.server.spoil(kind, skip=call)
            with suppress(Unknown, http.NoReply):
                assert hold.movements() == whole
            rig.server.heal()


@readers
def test_a_notification_names_a_payment_of_any_age(rig):
    hold, _ = paid(rig)
    rig.clock.shift(timedelta(days=200))
    rig.outside.notifications()
    rig.outside.refund(hold.reference, 1000)
    if rig.name != "payplug":
        rig.outside.dispute(hold.reference, 1000)
    named = [it for posted in rig.outside.notifications() for it in rig.notify(*posted)]
    changes = [(names(it, hold), it.caused_by) for it in named if isinstance(it, Change)]
    assert changes == [(True, "")] * (1 if rig.name == "payplug" else 2)


@followers
def test_the_feed_has_only_news_and_costs_one_call_when_quiet(rig):
    old, _ = paid(rig)
    rig.outside.refund(old.reference, 100)
    rig.clock.shift(timedelta(hours=1))
    follower = Follower(rig)
    hold, capture = paid(rig)
    ours = hold, capture, rig.done("refund", of=capture, amount=100)
    assert follower.news(*ours) == []

    rig.outside.dispute(hold.reference, 100)
    assert [names(it, hold) for it in follower.news(*ours)] == [True]
    rig.server.requests.clear()
    assert (follower.news(*ours), len(rig.server.requests)) == ([], 1)

    rig.outside.fail_refund(ours[2].reference)
    assert [names(it, hold) for it in follower.news(*ours)] == [True]


@followers
def test_the_feed_loses_no_place_through_faults_and_new_changes(rig, monkeypatch):
    monkeypatch.setattr(feed, "PAGE_SIZE", 100)
    follower, (first, busy, last) = Follower(rig), [paid(rig)[0] for _ in range(3)]
    rig.outside.refund(first.reference, 1)
    for _ in range(230):
        rig.outside.refund(busy.reference, 1)
    page = follower.page()
    assert (page.more, len(page.changes) <= 100) == (True, True)

    rig.outside.refund(last.reference, 1)
    for kind in FAULTS:
        rig.server.spoil(kind)
        with pytest.raises((Unknown, http.NoReply)):
            follower.page()
    rig.clock.shift(timedelta(days=3))
    changes = [*page.changes, *follower.news(), *follower.news()]
    for hold in (first, busy, last):
        assert any(names(it, hold) and not it.caused_by for it in changes)


@pytest.mark.parametrize("clock_error", [0, -7200, 7200])
def test_stripes_late_events_are_found_whatever_our_clock_says(stripe, clock_error):
    stripe.books.clock_error = clock_error
    follower, ours = Follower(stripe), paid(stripe)
    follower.news()
    stripe.clock.shift(600)
    follower.news()
    stripe.outside.refund(ours[0].reference, 100)
    stripe.books.all("evt_")[0]["created"] -= 240
    assert [it.reference for it in follower.news(*ours)] == [ours[0].reference]


@pytest.mark.parametrize("mid_sweep", [False, True])
def test_stripes_feed_says_when_it_was_left_for_over_thirty_days(stripe, mid_sweep):
    follower, (hold, _) = Follower(stripe), paid(stripe)
    for _ in range(110 if mid_sweep else 0):
        stripe.outside.refund(hold.reference, 1)
    page = follower.page()
    assert (page.more, page.gap) == (mid_sweep, False)
    stripe.clock.shift(timedelta(days=31))
    stripe.outside.dispute(hold.reference, 100)
    pages = [follower.page() for _ in range(3)]
    assert (pages[0].gap, pages[-1].gap) == (True, False)
    assert [it.reference for page in pages for it in page.changes] == [hold.reference]


def test_stripes_feed_passes_garbled_and_huge_events(stripe):
    follower, ours = Follower(stripe), paid(stripe)
    stripe.outside.refund(ours[0].reference, 100)
    stripe.books.emit("refund.created", "not an object")
    stripe.books.emit("charge.dispute.updated", {"payment_intent": None, "evidence": "x" * 2**21})
    assert [it.reference for it in follower.news(*ours)] == [ours[0].reference]


@pytest.mark.parametrize(
    ("status", "withdrawn", "expected", "has_deadline"),
    [
        ("warning_needs_response", 0, "inquiry", True),
        ("warning_closed", 0, "won", True),
        ("under_review", 5000, "open", False),
        ("appeal_needs_response", 5000, "open", True),
        ("prevented", 0, "won", True),
        ("prevented", 5000, "lost", True),
    ],
)
def test_stripes_dispute_statuses(stripe, status, withdrawn, expected, has_deadline):
    hold, _ = paid(stripe)
    record = stripe.books.dispute(hold.reference, status=status)
    record["balance_transactions"] = [{"amount": -withdrawn}] if withdrawn else []
    stripe.books.dispute(hold.reference, status="invented_later")
    _, dispute, unknown = hold.movements()
    assert (dispute.status, bool(dispute.respond_by)) == (expected, has_deadline)
    assert "invented_later" in unknown.detail


def test_stripes_movements_are_in_iso_units(stripe):
    hold, _ = paid(stripe, currency="ISK")
    stripe.outside.refund(hold.reference, 120_000)
    assert [it.amount for it in hold.movements()] == [5000, 1200]


def test_what_a_smaller_capture_lets_go_is_no_refund_at_stripe(stripe):
    hold = stripe.done("authorize")
    stripe.outside.capture(hold.reference, 2500)
    refund = stripe.books.objects[stripe.outside.refund(hold.reference, 2500)]
    assert len(hold.movements()) == 2
    transaction = stripe.books.objects[refund["balance_transaction"]]
    transaction["reporting_category"] = "partial_capture_reversal"
    assert summary(hold) == [("capture", 2500, "succeeded")]


def test_payplugs_lagging_list_is_not_taken_for_all_of_the_refunds(payplug):
    hold, _ = paid(payplug)
    del payplug.books.refunds[payplug.outside.refund(hold.reference, 1000)]
    with pytest.raises(Unknown, match="does not list all"):
        hold.movements()


@pytest.mark.parametrize("features", [["movements"], " Movements, ", ["MOVEMENTS", "movements"]])
def test_a_connectors_features_are_read_as_people_type_them(connector, features):
    connector.settings["features"] = features
    assert connector.driver().settings["features"] == ["movements"]


def test_a_connector_without_the_feature_is_asked_nothing_new(connector):
    del connector.settings["features"]
    hold, _ = paid(connector)
    connector.outside.refund(hold.reference, 1000)
    assert (hold.driver.has_movements, hold.driver.has_feed) == (False, False)
    assert connector.notify(*connector.outside.notifications()[0]) == [hold.entry.key]
