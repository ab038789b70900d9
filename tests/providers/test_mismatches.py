"""An answer is checked against its request. The sandbox's books say what really moved."""

import json
import socketserver
import threading
from datetime import timedelta

import pytest

from outbox import dead_letters
from outbox.db import units
from outbox.models import Cause, Entry, State, Try
from payments.providers import resolutions
from tests.support.driving import drain, drain_with_retries, step
from tests.support.operating import breaches, run
from tests.support.shop import card, gift
from tests.support.staff import Staff
from tests.support.wallets import payout


def reconcile():
    return run("reconcile", "--rate=10000", "--since=2020-01-01")


def the_dead_letter():
    entry = Entry.objects.get(state=State.DEAD)
    assert entry.cause == Cause.MISMATCH
    return entry, Try.objects.filter(entry=entry).latest("id").detail


@pytest.mark.parametrize("lost_reply", [False, True])
@pytest.mark.parametrize("short", ["debit", "authorize"])
def test_a_debit_or_a_hold_for_less_is_undone_at_that_amount(
    shop, sandbox, clock, short, lost_reply
):
    sandbox.faults.add("drop_after", on=short, times=lost_reply)
    tokens = ("gift_partial", "card_ok") if short == "debit" else ("gift_ok", "card_partial")
    session = shop.pay(gift(tokens[0], amount=3000), card(tokens[1]))
    drain_with_retries(clock)

    session = shop.reload(session)
    assert (session["status"], session["failure_code"]) == ("FAILED", "amount_mismatch")
    (leg,) = [leg for leg in session["legs"] if leg["failure_code"]]
    assert leg["amount"] == (1500 if short == "debit" else 3500)
    assert (sandbox.books.taken(), sandbox.books.unfinished()) == (0, [])
    assert (breaches(), reconcile().error) == ([], "")


@pytest.mark.parametrize("short", [gift("gift_partial", amount=3000), card("card_partial")])
def test_a_short_leg_is_not_kept_for_the_next_attempt(shop, sandbox, short):
    session = shop.pay(short, amount=3000, max_attempts=2)
    step()
    assert shop.reload(session)["amount_to_return"] == 1500
    assert breaches() == []
    drain()
    page = Staff("ana", is_superuser=True).find(session["id"])
    assert "did not pay: the amount paid is not the amount asked" in page

    path = f"/v1/sessions/{session['id']}"
    shop.post(f"{path}/legs", card(amount=3000))
    shop.post(f"{path}/submit")
    drain()
    assert shop.reload(session)["status"] == "COMPLETED"
    assert (sandbox.books.taken("card_ok"), sandbox.books.taken()) == (3000, 3000)
    assert sandbox.books.held() == 0


@pytest.mark.parametrize(
    ("on", "changes", "sentence"),
    [
        ("debit", {"amount": 3001}, "was asked for €30.00, and answered €30.01."),
        ("debit", {"amount": 0}, "and answered €0.00."),
        ("debit", {"amount": "4000"}, "and answered €40.00."),
        ("debit", {"currency": "USD"}, "and answered $30.00."),
        ("debit", {"amount": 1000, "currency": "jpy"}, "and answered ¥1,000."),
        ("debit", {"currency": "euros\0"}, "and answered 3000 EUROS"),
        ("debit", {"key": "debit:other"}, "answered about another operation, debit:other."),
        ("authorize", {"amount": 7001}, "was asked for €70.00, and answered €70.01."),
        ("capture", {"amount": 6000}, "was asked for €70.00, and answered €60.00."),
    ],
)
def test_any_other_mismatch_is_a_dead_letter(shop, sandbox, alter_answers, on, changes, sentence):
    alter_answers(on, **changes)
    session = shop.pay(gift(amount=3000), card())
    drain()
    Entry.objects.filter(state=State.LIVE).update(due_at="2020-01-01T00:00Z")
    drain()

    entry, detail = the_dead_letter()
    assert sentence in detail
    assert shop.reload(session)["status"] == "PROCESSING"
    assert breaches() == []
    assert sentence.removesuffix(".") in reconcile().output

    alter_answers()  # The provider corrects its answer.
    with units.begin("support") as unit:
        dead_letters.check(unit, entry.key, reason="They have fixed it.")
    drain()
    assert (shop.reload(session)["status"], sandbox.books.taken()) == ("COMPLETED", 10000)
    assert sandbox.books.sent(on) == 1


def test_answers_that_only_look_different_are_taken(shop, alter_answers):
    alter_answers("debit", amount=3000.0, currency=" eur")
    session = shop.pay(gift(amount=3000), card())
    drain()
    assert shop.reload(session)["status"] == "COMPLETED"


@pytest.mark.parametrize("amount", ["30.00", 29.5, True, {"value": 3000}])
def test_an_amount_that_cannot_be_read_is_never_a_success(shop, alter_answers, amount):
    alter_answers(amount=amount)
    session = shop.pay(gift(amount=3000), amount=3000)
    drain()
    assert shop.reload(session)["status"] == "PROCESSING"
    assert "not in whole minor units" in Try.objects.get().detail


def test_a_refund_for_less_waits_for_finance_and_then_stays_resolved(shop, clock, alter_answers):
    session = shop.pay(card())
    drain()
    alter_answers("refund", amount=100)
    refund = shop.post(f"/v1/sessions/{session['id']}/refunds", {"amount": 500})
    drain()
    entry, _ = the_dead_letter()
    assert shop.reload(refund)["status"] == "PENDING"

    with units.begin("finance") as unit:
        proof = {"reference": entry.reference, "reason": "Refunded the rest in their portal."}
        resolutions.resolve(unit, entry.key, succeeded=True, **proof)
    clock.shift(timedelta(days=2))
    drain()

    assert Entry.objects.get(key=entry.key).state == State.DONE
    assert (shop.reload(refund)["status"], breaches()) == ("SUCCEEDED", [])
    assert "was asked for €5.00, and answered €1.00" in reconcile().output


def test_a_payout_for_less_keeps_its_money_reserved(shop, wallets):
    account = wallets.open(5000)
    intent = wallets.start(payout(account, 4000) | {"destination": "payout_partial"})
    drain()

    assert "was asked for" in the_dead_letter()[1]
    assert (shop.reload(intent)["status"], breaches()) == ("MANUAL_REVIEW", [])


def test_reconcile_finds_a_short_debit_that_was_taken_for_whole(shop, alter_answers):
    alter_answers(amount=None)
    shop.pay(gift("gift_partial", amount=3000), amount=3000)
    drain()
    alter_answers()
    assert "the provider has it for €15.00." in reconcile().output


@pytest.mark.parametrize(
    ("changes", "concern"),
    [
        ({"currency": "USD"}, "is a dead letter. The provider was asked for €30.00"),
        ({"key": "debit:other"}, "could not be looked up. The provider answered about another"),
    ],
)
def test_recover_believes_no_mismatch(shop, back_up, alter_answers, changes, concern):
    session = shop.pay(gift(amount=3000), amount=3000)
    restore = back_up()
    drain()
    restore()
    alter_answers(**changes)

    assert concern in run("recover", "--rate=10000").output
    assert (shop.reload(session)["status"], breaches()) == ("PROCESSING", [])


def test_recover_takes_lost_amounts_from_the_answers(shop, sandbox, back_up):
    partly_captured = shop.pay(card(), capture="manual")
    drain()
    unsized = shop.pay(gift("gift_3000"), card())
    short = shop.pay(gift("gift_partial", amount=3000), card())
    restore = back_up()
    shop.post(f"/v1/sessions/{partly_captured['id']}/capture", {"amount": 6000})
    drain()
    restore()

    assert not run("recover", "--rate=10000").error
    run("recover", "--resume")
    drain()
    sessions = [shop.reload(it) for it in (partly_captured, unsized, short)]
    amounts = [(it["amount_captured"], it["amount_to_return"]) for it in sessions]
    assert amounts == [(6000, 0), (10000, 0), (0, 0)]
    assert (sandbox.books.taken(), breaches(), reconcile().error) == (16000, [], "")


@pytest.fixture
def stuttering(bare_shop, sandbox):
    """A connector that writes each reply again, just as its connection's next request arrives."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            previous = b""
            while start := self.rfile.readline():
                headers = dict(line.split(b": ") for line in iter(self.rfile.readline, b"\r\n"))
                body = json.loads(self.rfile.read(int(headers.get(b"Content-Length", 0))) or "{}")
                path = start.split()[1].decode()
                if path == "/operations":
                    answer = sandbox.books.perform(body)
                elif path == "/balance":
                    answer = sandbox.books.check_balance(body["token"], key=body.get("key"))
                else:
                    answer = sandbox.books.look_up(path.removeprefix("/operations/"))
                text = json.dumps({k: v for k, v in answer.items() if k != "key" or server.keys})
                reply = f"HTTP/1.1 200 OK\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
                self.wfile.write(previous or reply)
                previous = reply

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}"
        bare_shop.add_provider("gifts", "gift_card", {"base_url": url, "secret": "s"})
        yield server
        server.shutdown()


@pytest.mark.parametrize("keys", [True, False])
def test_a_late_copy_of_another_reply_is_never_believed(
    bare_shop, sandbox, clock, stuttering, keys
):
    stuttering.keys = keys
    for token in ("gift_3000_a", "gift_3000_b", "gift_0_c", "gift_3000_d", "gift_0_e"):
        session = bare_shop.pay(gift(token, amount=3000), amount=3000)
        drain_with_retries(clock)
        paid = bare_shop.reload(session)["status"] == "COMPLETED"
        assert sandbox.books.taken(token) == (3000 if paid else 0)
        assert paid == token.startswith("gift_3000")
    for amount in (10, 20, 30, 40):
        balance = bare_shop.post("/v1/gift-cards/balance", {"token": f"gift_{amount}"})
        assert balance["amount"] == amount


@pytest.mark.parametrize(
    ("outcome", "status"), [("succeeded", "COMPLETED"), ("declined", "FAILED")]
)
def test_finance_can_resolve_a_mismatch_that_the_provider_still_reports(
    shop, alter_answers, outcome, status
):
    alter_answers(amount=4000)
    session = shop.pay(gift(amount=3000), amount=3000)
    drain()
    entry, _ = the_dead_letter()

    finance = Staff("fin", is_superuser=True)
    assert "Resolved" in finance.do(
        "resolve", entry.key, outcome=outcome, reference=entry.reference
    )
    assert (shop.reload(session)["status"], breaches()) == (status, [])


@pytest.mark.parametrize("outcome", ["succeeded", "declined"])
def test_resolve_shows_a_mismatch_that_nobody_has_seen_before_it_enters_anything(
    shop, sandbox, settings, alter_answers, outcome
):
    settings.OUTBOX_RETRY_SCHEDULE = []
    sandbox.faults.add("drop_after", on="debit")
    session = shop.pay(gift(amount=3000), amount=3000)
    drain()
    key = Entry.objects.get(cause=Cause.EXHAUSTED).key
    alter_answers(currency="JPY")

    finance = Staff("fin", is_superuser=True)
    form = {"outcome": outcome, "reference": sandbox.books.find(key).reference}
    assert "asked for €30.00, and answered ¥3,000." in finance.do("resolve", key, **form)
    assert shop.reload(session)["status"] == "PROCESSING"
    assert "Resolved" in finance.do("resolve", key, **form, insist="on")


def test_resolve_cannot_overrule_an_answer_that_the_provider_has_corrected(
    shop, sandbox, alter_answers
):
    alter_answers(currency="USD")
    session = shop.pay(gift("gift_partial", amount=3000), amount=3000)
    drain()
    entry, _ = the_dead_letter()
    alter_answers()

    finance, proof = Staff("fin", is_superuser=True), {"reference": entry.reference}
    assert "says that it succeeded" in finance.do("resolve", entry.key, outcome="declined", **proof)
    assert "answered €15.00" in finance.do("resolve", entry.key, outcome="succeeded", **proof)
    drain()
    assert (shop.reload(session)["status"], sandbox.books.taken()) == ("FAILED", 0)
