"""What a shopper sees of the sandbox: the hosted card page and the 3-D Secure challenge."""

from contextlib import suppress
from decimal import Decimal
from urllib.parse import parse_qs

from babel.numbers import format_currency, get_currency_precision
from django.template.loader import render_to_string
from django.utils.encoding import iri_to_uri

from payments.sandbox import replies
from payments.sandbox.books import Books
from payments.sandbox.records import REQUIRES_ACTION, BadRequest, Operation

TEST_CARDS = {
    "card_ok": "A card that works",
    "card_3ds": "A card that asks for 3-D Secure",
    "card_decline": "A card that is declined",
}
_HEADERS = (
    "Cache-Control: no-store",
    "Content-Security-Policy: default-src 'none'; style-src 'unsafe-inline'",
)


def answer(books: Books, method: str, reference: str, form: bytes) -> bytes:
    operation = books.find(reference)
    if operation is None or operation.reference != reference or operation.type != "authorize":
        return _page("missing", 404, {})
    if method == "GET":
        return _show(operation)
    # A double click or a second tab finds the step already taken, and simply moves on.
    with suppress(BadRequest):
        _choose(books, reference, parse_qs(form.decode("latin-1")).get("choice", [""])[0])
    onward = operation.order.return_url if operation.status != REQUIRES_ACTION else None
    return replies.reply(303, b"", "text/plain", f"Location: {iri_to_uri(onward or reference)}")


def _choose(books: Books, reference: str, choice: str) -> None:
    if choice in TEST_CARDS:
        books.choose_card(reference, choice)
    elif choice == "pass":
        books.pass_challenge(reference)
    elif choice == "fail":
        books.fail_challenge(reference)


def _show(operation: Operation) -> bytes:
    name = "finished"
    if operation.status == REQUIRES_ACTION:
        name = "challenge" if operation.token else "card"
    currency = operation.order.currency
    amount = Decimal(operation.amount).scaleb(-get_currency_precision(currency))
    context = {
        "operation": operation,
        "amount": format_currency(amount, currency, locale="en"),
        "cards": TEST_CARDS,
    }
    return _page(name, 200, context)


def _page(name: str, status: int, context: dict[str, object]) -> bytes:
    html = render_to_string(f"sandbox/{name}.html", context).encode(errors="replace")
    return replies.reply(status, html, "text/html; charset=utf-8", *_HEADERS)
