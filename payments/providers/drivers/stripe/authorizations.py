"""Places a hold: on a payment method, or through Stripe's Checkout page when there is none.

An intent is made first and confirmed second. Making one moves nothing, and a confirmation can be
read back from it, so neither a lost reply nor a stored 500 leaves a hold in doubt.
"""

from dataclasses import replace

from payments.providers import replies
from payments.providers.contract import Answer, Operation, Status, Unknown
from payments.providers.drivers import refusals, rest
from payments.providers.drivers.refusals import Refused
from payments.providers.drivers.rest import Document, dig
from payments.providers.drivers.stripe import declines, finding, objects, params
from payments.providers.drivers.stripe.api import Api


def send(api: Api, operation: Operation) -> Answer:
    if not operation.token:
        page = api.create_inert(objects.PAGES, operation.key, params.for_page(operation))
        with refusals.after_write():
            return _of_page(api, objects.checked(page))
    made = api.create_inert(objects.INTENTS, operation.key, params.for_intent(operation))
    with refusals.after_write():
        return _confirm(api, operation, objects.checked(made)["id"])


def look_up(api: Api, operation: Operation) -> Answer:
    reference = operation.reference or finding.find(api, operation)
    if not reference:
        return Answer(Status.ABSENT)
    found = objects.read(api, reference)
    return _of_page(api, found) if objects.is_page(reference) else _of_intent(api, operation, found)


def _confirm(api: Api, operation: Operation, intent_id: str) -> Answer:
    home, key = objects.path(intent_id), f"{operation.key}/confirm"
    try:
        intent = api.act(
            home,
            "confirm",
            key,
            return_url=params.return_url(operation),
            expand=objects.WITH_CHARGE,
        )
    except Refused as refusal:
        intent = objects.read(api, intent_id)
        if intent["status"] == objects.UNCONFIRMED:
            decline = Answer(Status.DECLINED, intent_id, refusal.failure, refusal.code)
            return _make_final(api, operation, decline)
    return _of_intent(api, operation, objects.checked(intent))


def _of_intent(api: Api, operation: Operation, intent: Document) -> Answer:
    if intent["status"] == objects.UNCONFIRMED:
        return Answer(Status.ABSENT)
    if intent["status"] == "requires_action":
        if url := replies.text(dig(intent, "next_action", "redirect_to_url", "url")):
            return Answer(Status.REQUIRES_ACTION, intent["id"], action_url=url)
        return _make_final(api, operation, declines.answer(intent["id"], "authentication_required"))
    answer = _outcome(intent)
    if intent["status"] == "requires_payment_method":
        return _make_final(api, operation, answer)
    return answer


def _of_page(api: Api, page: Document) -> Answer:
    match page["status"]:
        case "open":  # After a decline too: the page lets the shopper try another card.
            url = replies.text(page.get("url"))
            return Answer(Status.REQUIRES_ACTION, page["id"], action_url=url)
        case "expired":
            return declines.answer(page["id"], "expired")
        case "complete":
            answer = _outcome(objects.read(api, page.get("payment_intent")))
            held = answer.status is Status.SUCCEEDED
            return answer if held else replace(answer, reference=page["id"])
    raise Unknown("The Checkout Session has a status that this driver does not know.")


def _outcome(intent: Document) -> Answer:
    """Once authorized, always authorized: what became of the hold is another operation's story."""
    status, charge = intent["status"], intent.get("latest_charge")
    was_held = status == "canceled" and dig(charge, "status") == "succeeded"
    if was_held or status in ("requires_capture", "succeeded"):
        card = dig(charge, "payment_method_details", "card")
        return Answer(
            Status.SUCCEEDED,
            intent["id"],
            expires_at=rest.moment(dig(card, "capture_before")),
            last4=replies.text(dig(card, "last4")),
        )
    if status == "processing":
        return Answer(Status.PENDING, intent["id"])
    if status not in ("canceled", "requires_payment_method"):
        raise Unknown("The PaymentIntent has a status that this driver does not expect.")
    error = intent.get("last_payment_error")
    codes = dig(error, "decline_code"), dig(error, "code"), dig(charge, "failure_code")
    return declines.answer(intent["id"], *codes, status)


def _make_final(api: Api, operation: Operation, decline: Answer) -> Answer:
    """Until it is cancelled, a declined intent can be confirmed again, from a browser too."""
    try:
        intent = api.act(objects.path(decline.reference), "cancel", f"{operation.key}/cancel")
    except Refused:
        intent = objects.read(api, decline.reference)
    if intent.get("status") != "canceled":
        raise Unknown("The card was declined, but Stripe did not cancel the PaymentIntent.")
    return decline
