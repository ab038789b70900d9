"""Ends a hold, by capturing or releasing it. The intent's state tells which of them happened."""

from payments.base.failures import Failure
from payments.providers.contract import Answer, Operation, Status, Unknown
from payments.providers.drivers import refusals
from payments.providers.drivers.refusals import Refused
from payments.providers.drivers.rest import Document
from payments.providers.drivers.stripe import amounts, objects
from payments.providers.drivers.stripe.api import Api


def capture(api: Api, operation: Operation) -> Answer:
    amount = amounts.to_wire(operation.amount, operation.currency)
    object_path = objects.path(operation.original_reference)
    intent = api.act(object_path, "capture", operation.key, amount_to_capture=amount)
    return _capture(operation, objects.checked(intent))


def look_up_capture(api: Api, operation: Operation) -> Answer:
    answer = _capture(operation, objects.read_hold(api, operation.original_reference))
    return refusals.unless_captured_outside(answer, operation)


def release(api: Api, operation: Operation) -> Answer:
    held = _end(api, operation.original_reference, operation.key)
    if held["status"] == "complete":  # The shopper paid on the page just before it was closed.
        held = _end(api, held.get("payment_intent"), f"{operation.key}/intent")
    answer = _release(held)
    if answer.status is Status.ABSENT:
        raise Unknown(f"Stripe does not release it while it is {held['status']}.")
    return answer


def look_up_release(api: Api, operation: Operation) -> Answer:
    return _release(objects.read_hold(api, operation.original_reference))


def _end(api: Api, reference: object, key: str) -> Document:
    """An open Checkout Session's intent cannot be cancelled: the session is expired instead."""
    action = "expire" if objects.is_page(reference) else "cancel"
    try:
        return objects.checked(api.act(objects.path(reference), action, key))
    except Refused:
        with refusals.before_write():
            return objects.read(api, reference)


def _capture(operation: Operation, intent: Document) -> Answer:
    match intent["status"]:
        case "succeeded":
            answer, taken = Answer(Status.SUCCEEDED, intent["id"]), intent.get("amount_received")
            return amounts.with_terms(answer, operation, taken, intent.get("currency"))
        case "processing":
            return Answer(Status.PENDING, intent["id"])
        case "canceled" | "expired" as status:
            return Answer(Status.DECLINED, intent["id"], Failure.HOLD_EXPIRED, status)
        case "requires_capture" | "requires_payment_method" | "requires_action" | "open":
            return Answer(Status.ABSENT)
    raise Unknown("The PaymentIntent has a status that this driver does not expect.")


def _release(held: Document) -> Answer:
    match held["status"]:
        case "canceled" | "expired":
            return Answer(Status.SUCCEEDED, held["id"])
        case "succeeded":
            return Answer(Status.DECLINED, held["id"], code="already_captured")
    return Answer(Status.ABSENT)
