"""No driver passes off another amount, currency or operation as the one that was asked for."""

import pytest

from payments.providers.contract import Unknown
from tests.support.fakes.server import Reply

# Each operation, after those that it follows.
STORIES = [
    *(("connector", story) for story in ("debit", "debit cancel", "authorize capture", "payout")),
    *(("stripe", story) for story in ("authorize", "authorize capture", "payout")),
    *(("payplug", story) for story in ("authorize", "authorize capture")),
    *(("square", story) for story in ("debit", "debit cancel", "debit refund")),
    *((name, "authorize capture refund") for name in ("stripe", "payplug")),
]
stories = pytest.mark.parametrize(("rig", "story"), STORIES, indirect=["rig"])


def last_of(rig, story):
    *earlier, last = story.split()
    done = None
    for type in earlier:
        done = rig.done(type, of=done)
    return rig.job(last, of=done)


def alter_writes(rig, alter):
    """`alter` turns the reply to a request that moves money into the one that is sent."""
    honest = rig.server.provider

    def provider(request):
        reply = honest(request)
        reads = request.method == "GET" or request.path.endswith("from-gan")
        return reply if reads else alter(reply)

    rig.server.provider = provider


@stories
@pytest.mark.parametrize(("asked", "given"), [(b": 5000", b": 6000"), (b'"EUR"', b'"USD"')])
def test_another_amount_or_currency_is_a_mismatch(rig, story, asked, given):
    job = last_of(rig, story)
    if (rig.name, job.entry.action, asked) == ("payplug", "REFUND", b'"EUR"'):
        asked, given = b'"amount"', b'"currency": "USD", "amount"'
    alter_writes(
        rig, lambda it: Reply(200, it.body.replace(asked, given).replace(asked.lower(), given))
    )
    assert (job.attempt(), job.entry.cause) == ("mismatch", "mismatch")


@stories
def test_another_operations_reply_is_never_believed(rig, story):
    other, job, replies = last_of(rig, story), last_of(rig, story), []
    honest = rig.server.provider
    alter_writes(rig, lambda it: replies.append(it) or it)
    assert other.attempt() == "succeeded"
    rig.server.provider = honest
    alter_writes(rig, lambda it: replies.pop(0))

    assert job.attempt() in ("mismatch", "unknown")
    assert job.reference == ""


def test_stripes_refusal_of_another_request_is_not_a_decline(stripe):
    job = stripe.job("authorize")
    error = {"error": {"type": "card_error", "code": "card_declined"}}
    alter_writes(stripe, lambda it: Reply(402, error, {"Idempotency-Key": "authorize:other"}))
    assert job.attempt() == "unknown"


def test_square_uses_no_card_but_the_one_asked_for(square):
    ours, theirs = square.books.issue(5000), square.books.issue(9000)
    square.books.cards[ours] = square.books.cards[theirs]
    job = square.job("debit", token=ours)
    assert (job.attempt(), square.books.taken()) == ("unknown", 0)
    with pytest.raises(Unknown, match="another gift card"):
        job.driver.balance(ours)


def test_a_connectors_balance_for_another_request_is_unknown(connector):
    stale = {"key": "debit:other", "status": "succeeded", "amount": 3000, "currency": "EUR"}
    connector.server.provider = lambda request: Reply(200, stale)
    with pytest.raises(Unknown, match="another request"):
        connector.driver().balance("gift_0")
