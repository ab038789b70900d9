"""A refund that is sent twice pays twice. It is sent once, and then found by its metadata."""

from collections.abc import Iterator

from django.utils import timezone

from payments.providers import replies
from payments.providers.contract import Answer, Operation, Status, Unknown
from payments.providers.drivers import refusals, rest
from payments.providers.drivers.payplug import payments
from payments.providers.drivers.payplug.api import Api, payment_path, refund_path


def send(api: Api, operation: Operation) -> Answer:
    with refusals.before_write():
        payment = payments.read(api, operation.original_reference)
    # PayPlug would refuse it now, and a refusal is final.
    opens_at = rest.moment(payment.get("refundable_after"))
    if opens_at and (wait := (opens_at - timezone.now()).total_seconds()) > 0:
        raise Unknown("PayPlug does not refund this payment yet.", retry_after=wait, sent=False)
    body = {"amount": operation.amount, "metadata": rest.metadata(operation)}
    return _answer(api.call("POST", f"{payment_path(payment['id'])}/refunds", body))


def look_up(api: Api, operation: Operation) -> Answer:
    if operation.reference:
        return _answer(api.get(refund_path(operation.original_reference, operation.reference)))
    for refund in listed(api, operation.original_reference):
        if rest.key_of(refund) == operation.key:
            return _answer(refund)
    return Answer(Status.ABSENT)


def listed(api: Api, payment_id: object) -> Iterator[rest.Document]:
    return api.listed(f"{payment_path(payment_id)}/refunds")


def _answer(refund: rest.Document) -> Answer:
    if refund.get("object", "refund") != "refund":
        raise Unknown("The reply is not a refund.")
    return replies.with_terms(
        Answer(Status.SUCCEEDED, rest.identifier(refund.get("id"))),
        key=rest.key_of(refund),
        amount=refund.get("amount"),
        currency=refund.get("currency"),
    )
