"""Payouts, as v2 outbound payments. A posted one can come back, and then reads as declined."""

from collections.abc import Iterator

from payments.base.failures import Failure
from payments.providers.contract import Answer, Operation, Status, Unknown
from payments.providers.drivers import rest
from payments.providers.drivers.refusals import Refused
from payments.providers.drivers.rest import Document
from payments.providers.drivers.stripe import amounts, declines
from payments.providers.drivers.stripe.api import Api

_PATH = "/v2/money_management/outbound_payments"
_MAX_PAGES = 10


def send(api: Api, operation: Operation) -> Answer:
    if (to := recipient(operation.token)) is None:
        raise Refused("invalid_recipient", Failure.INVALID_TOKEN, stored=True)
    currency = operation.currency.lower()
    params = {
        "from": {"financial_account": api.settings["financial_account"], "currency": currency},
        "to": to,
        "amount": {
            "value": amounts.to_wire(operation.amount, operation.currency),
            "currency": currency,
        },
        "metadata": rest.metadata(operation),
    }
    return _answer(operation, api.create(_PATH, operation.key, params))


def look_up(api: Api, operation: Operation) -> Answer:
    if operation.reference:
        return _answer(operation, read(api, operation.reference))
    for payout in _recent(api, operation):
        if rest.key_of(payout) == operation.key:
            # A v2 list may show an older state.
            return _answer(operation, read(api, payout.get("id")))
    return Answer(Status.ABSENT)


def read(api: Api, payout_id: object) -> Document:
    return api.retrieve(_PATH, payout_id)


def recipient(token: str | None) -> dict[str, str] | None:
    """A destination is `acct_...` for its default payout method, or `acct_.../METHOD`."""
    account, slash, method = (token or "").partition("/")
    if not rest.is_id(account, "acct_") or (slash and not rest.word(method)):
        return None
    return {"recipient": account, "payout_method": method} if method else {"recipient": account}


def _recent(api: Api, operation: Operation) -> Iterator[Document]:
    if (to := recipient(operation.token)) is None:
        return
    since = {"gte": rest.rfc3339(rest.earliest(operation))}
    page = api.get(_PATH, recipient=to["recipient"], created=since, limit=100)
    for _ in range(_MAX_PAGES):
        yield from rest.records(page.get("data"))
        if not (following := page.get("next_page_url")):
            return
        if not str(following).startswith(f"{_PATH}?"):
            raise Unknown("The list's next page is somewhere else.")
        page = api.get(following)
    raise rest.TooMany


def _answer(operation: Operation, payout: Document) -> Answer:
    amount, currency = (rest.dig(payout, "amount", name) for name in ("value", "currency"))
    key = rest.key_of(payout)
    return amounts.with_terms(_outcome(payout), operation, amount, currency, key=key)


def _outcome(payout: Document) -> Answer:
    reference = rest.identifier(payout.get("id"))
    match payout.get("status"):
        case "posted":
            return Answer(Status.SUCCEEDED, reference)
        case "processing":
            return Answer(Status.PENDING, reference)
        case "failed" | "canceled" | "returned" as status:
            reason = rest.dig(payout, "status_details", status, "reason")
            return declines.answer(reference, reason, status)
    raise Unknown("The outbound payment has a status that this driver does not know.")
