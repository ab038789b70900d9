"""The checks. Each docstring is a line of the report, and raising `Violation` fails the check."""

import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from ops.conformance import movements
from ops.conformance.answers import expect
from ops.conformance.connector import Connector, Sent


@dataclass(frozen=True)
class Check:
    run: Callable[[Connector], None]
    needs: str | None  # The field of the plan without which it cannot run.
    repeats_keys: bool
    reads_movements: bool


CHECKS: list[Check] = []
_RACERS = 4


def check(
    needs: str | None = None, *, repeats_keys: bool = False, reads_movements: bool = False
) -> Callable[[Callable[[Connector], None]], None]:
    return lambda run: CHECKS.append(Check(run, needs, repeats_keys, reads_movements))


@check()
def absent(connector: Connector) -> None:
    """A key that was never sent reads not_found"""
    status = connector.look_up(connector.new("debit")["key"])["status"]
    expect(status == "not_found", f"A new key read {status}. Answer with status not_found.")


@check()
def secret(connector: Connector) -> None:
    """A wrong or missing secret is refused"""
    unknown = _unknown_token()
    calls = [
        ("GET", "/operations/check", None),
        ("POST", "/operations", connector.new("debit", token=unknown)),
    ]
    if connector.plan.gift_token:
        calls.append(("POST", "/balance", {"token": unknown}))
    if connector.target.has_movements:
        calls += [("GET", "/payments/check", None), ("GET", "/changes?cursor=", None)]
    for wrong in (connector.target.secret + "x", ""):
        for method, path, body in calls:
            status = connector.call(method, path, body, secret=wrong).status
            expect(
                status in (401, 403),
                f"{method} {path} answered HTTP {status} to a {'wrong' if wrong else 'missing'} "
                "secret. Compare the whole bearer token on every route, and answer 401.",
            )


@check("gift_token")
def balances(connector: Connector) -> None:
    """A gift card has a balance, and an unknown one reads not_found and is declined"""
    expect(connector.balance() >= connector.plan.amount, "The gift card holds less than --amount.")
    status = connector.ask_balance(_unknown_token())["status"]
    expect(status == "not_found", "A made-up token has a balance. Answer with status not_found.")
    _expect_decline(connector, connector.new("debit", token=_unknown_token()))


@check("gift_token")
def debit_and_cancel(connector: Connector) -> None:
    """A debit takes its amount, and a cancel returns it"""
    before = connector.balance()
    debit = connector.succeed(_debit(connector))
    _expect_balance(connector, before - connector.plan.amount, "a debit")
    connector.succeed(connector.following(debit, "cancel"))
    _expect_balance(connector, before, "its cancel")


@check("gift_token")
def gift_refunds(connector: Connector) -> None:
    """A debit can be refunded in parts"""
    before, amount = connector.balance(), connector.plan.amount
    debit = connector.succeed(_debit(connector))
    connector.succeed(connector.following(debit, "refund", amount // 2))
    _expect_balance(connector, before - amount + amount // 2, "half a refund")
    connector.succeed(connector.following(debit, "refund", amount - amount // 2))
    _expect_balance(connector, before, "both refunds")


@check("gift_token")
def overdraft(connector: Connector) -> None:
    """A debit above the balance is declined and takes nothing"""
    before = connector.balance()
    _expect_decline(connector, _debit(connector) | {"amount": before + 1})
    _expect_balance(connector, before, "a declined debit")


@check("gift_token", repeats_keys=True)
def gift_keys(connector: Connector) -> None:
    """A debit, cancel or refund sent twice is performed once"""
    before, amount = connector.balance(), connector.plan.amount
    debit = _twice(connector, _debit(connector))
    _expect_balance(connector, before - amount, "one debit sent twice")
    _twice(connector, connector.following(debit, "cancel"))
    debit = connector.succeed(_debit(connector))
    _twice(connector, connector.following(debit, "refund", amount // 2))
    _expect_balance(connector, before - amount + amount // 2, "a cancel and a refund sent twice")


@check("gift_token", repeats_keys=True)
def racing_debits(connector: Connector) -> None:
    """A debit sent several times at once is performed once"""
    before = connector.balance()
    _race(connector, _debit(connector))
    _expect_balance(connector, before - connector.plan.amount, "one debit sent several times")


@check("card_token")
def capture_and_refund(connector: Connector) -> None:
    """A hold can be captured, and the capture refunded in parts"""
    amount = connector.plan.amount
    hold = connector.succeed(_authorize(connector))
    capture = connector.succeed(connector.following(hold, "capture"))
    for part in (amount // 2, amount - amount // 2):
        connector.succeed(connector.following(capture, "refund", part))


@check("card_token")
def partial_capture(connector: Connector) -> None:
    """A hold can be captured in part"""
    hold = connector.succeed(_authorize(connector))
    connector.succeed(connector.following(hold, "capture", connector.plan.amount // 2))


@check("card_token")
def release(connector: Connector) -> None:
    """A hold can be released, and releasing it again succeeds"""
    hold = connector.succeed(_authorize(connector))
    connector.succeed(connector.following(hold, "release"))
    again = connector.send(connector.following(hold, "release"))
    expect(
        again.status == "succeeded",
        f"A second release was {again.outcome}. Succeed whenever the hold has ended uncaptured.",
    )


@check("card_token", repeats_keys=True)
def card_keys(connector: Connector) -> None:
    """An authorize, capture or refund sent twice, or at once, is performed once"""
    hold = _twice(connector, _authorize(connector))
    capture = _twice(connector, connector.following(hold, "capture"))
    _twice(connector, connector.following(capture, "refund", connector.plan.amount // 2))
    _race(connector, _authorize(connector))


@check(reads_movements=True)
def unknown_payment(connector: Connector) -> None:
    """A payment that was never made has no movements"""
    answer = movements.read(connector, connector.new("debit")["key"])
    expect(
        answer.get("status") == "not_found" or answer.get("movements") == [],
        "A new key read as a payment. Answer with status not_found.",
    )


@check("gift_token", reads_movements=True)
def gift_movements(connector: Connector) -> None:
    """A debit's refunds are listed as its movements, and the feed names it"""
    debit = connector.succeed(_debit(connector))
    movements.expect_listed(connector, debit)
    feed = movements.Feed(connector)
    half = connector.plan.amount // 2
    refunds = [connector.succeed(connector.following(debit, "refund", half)) for _ in range(2)]
    movements.expect_listed(connector, debit, *refunds)
    feed.expect_once(debit)


@check("card_token", reads_movements=True)
def card_movements(connector: Connector) -> None:
    """A hold's capture, refund or release is listed as its movement, and the feed names it"""
    hold = connector.succeed(_authorize(connector))
    capture = connector.succeed(connector.following(hold, "capture", connector.plan.amount // 2))
    feed = movements.Feed(connector)
    refund = connector.succeed(connector.following(capture, "refund"))
    movements.expect_listed(connector, hold, capture, refund)
    feed.expect_once(hold)
    hold = connector.succeed(_authorize(connector))
    release = connector.succeed(connector.following(hold, "release"))
    movements.expect_listed(connector, hold, release)


@check("declined_card_token")
def declined_card(connector: Connector) -> None:
    """A card that is declined says so, and stays declined"""
    _expect_decline(connector, connector.new("authorize", token=connector.plan.declined_card_token))


@check("challenge_card_token")
def challenge(connector: Connector) -> None:
    """3-D Secure gives an action_url, and a release ends it"""
    _expect_action(connector, connector.plan.challenge_card_token)


@check("hosted_page")
def hosted_page(connector: Connector) -> None:
    """An authorize without a token gives an action_url, and a release ends it"""
    _expect_action(connector, None)


@check("payout_token")
def payout(connector: Connector) -> None:
    """A payout is accepted, and is paid once"""
    first = connector.send(connector.new("payout", token=connector.plan.payout_token))
    expect(first.status in ("succeeded", "pending"), f"The payout was {first.outcome}.")
    connector.expect_on_record(first)
    if connector.target.deduplicates:
        _expect_one_operation([first, connector.send(first.body)])


@check()
def unknown_fields(connector: Connector) -> None:
    """Unknown fields are ignored"""
    plan = connector.plan
    type = "debit" if plan.gift_token else "payout" if plan.payout_token else "authorize"
    connector.send(connector.new(type, token=_unknown_token(), added_in_a_later_version=[1]))


@check()
def terms(connector: Connector) -> None:
    """Answers repeat the operation's key, amount and currency"""
    expect(
        not connector.omitted,
        f"Some answers had no {', '.join(sorted(connector.omitted))}. Paykeel works without, but "
        "cannot tell a wrong answer from a right one, and opens a new connection for every call.",
    )


def _debit(connector: Connector) -> dict[str, Any]:
    return connector.new("debit", token=connector.plan.gift_token)


def _authorize(connector: Connector) -> dict[str, Any]:
    return connector.new("authorize", token=connector.plan.card_token)


def _unknown_token() -> str:
    return f"unknown_{secrets.token_hex(10)}"


def _twice(connector: Connector, body: dict[str, Any]) -> Sent:
    first = connector.succeed(body)
    _expect_one_operation([first, connector.send(body)])
    return first


def _race(connector: Connector, body: dict[str, Any]) -> None:
    with ThreadPoolExecutor(_RACERS) as pool:
        racers = [pool.submit(connector.send, body) for _ in range(_RACERS)]
    # Turning a duplicate away while the first is running is safe: Paykeel then looks it up.
    answered = [racer.result() for racer in racers if not racer.exception()]
    _expect_one_operation(answered or [racers[0].result()])


def _expect_one_operation(tries: list[Sent]) -> None:
    outcomes = {(it.reference, it.status == "declined") for it in tries}
    expect(
        len(outcomes) == 1,
        f"One {tries[0].body['type']} key got different answers. Claim the key under a unique "
        "constraint before moving money, and answer a known key with its present state. If the "
        "provider cannot, set key_lifetime_seconds to 0.",
    )


def _expect_balance(connector: Connector, expected: int, after: str) -> None:
    balance = connector.balance()
    expect(balance == expected, f"After {after} the balance should be {expected}, not {balance}.")


def _expect_decline(connector: Connector, body: dict[str, Any]) -> None:
    sent = connector.send(body)
    expect(sent.status == "declined", f"The {body['type']} should be declined: {sent.outcome}.")
    connector.expect_on_record(sent)


def _expect_action(connector: Connector, token: str | None) -> None:
    sent = connector.send(connector.new("authorize", token=token))
    expect(sent.status == "requires_action", f"It should require action: {sent.outcome}.")
    connector.expect_on_record(sent)
    connector.succeed(connector.following(sent, "release"))
    expect(
        connector.look_up(sent.body["key"])["status"] != "requires_action",
        "It still requires action after its release, so the shopper could yet pay. End it.",
    )
