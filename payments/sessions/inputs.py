"""What merchants send about sessions and refunds."""

from django.conf import settings

from payments.api import fields
from payments.api.serializers import Filters, Input
from payments.sessions.allocation import Allocation
from payments.sessions.models import Leg, Refund, Session
from payments.sessions.tenders import MOST_LIVE_LEGS

# Card holds last about a week, and a session must end before its holds do.
_LONGEST_SESSION_SECONDS = 6 * 86400


class LegInput(Input):
    type = fields.Choice(Leg.Type.values)
    token = fields.Text(
        required=False,
        max_length=2048,
        help_text="A gift card's number, a wallet's account id, or a card's token. A card without"
        " one sends the shopper to the provider's page.",
    )
    amount = fields.Amount(required=False)
    provider = fields.Text(required=False)
    provider_options = fields.Document(required=False)


class CheckoutInput(Input):
    locale = fields.Choice([code for code, _ in settings.LANGUAGES], required=False)
    card_provider = fields.Text(required=False)
    provider_options = fields.Document(required=False, help_text="For the page's card legs.")
    cancel_url = fields.Url(required=False)


class SessionInput(Input):
    amount = fields.Amount()
    currency = fields.Currency()
    reference = fields.Text(required=False)
    metadata = fields.Document(required=False)
    legs = fields.List(child=LegInput(), required=False, max_length=MOST_LIVE_LEGS)
    submit = fields.Boolean(required=False)
    expires_in = fields.Integer(required=False, min_value=1, max_value=_LONGEST_SESSION_SECONDS)
    max_attempts = fields.Integer(required=False, min_value=1, max_value=5)
    capture = fields.Choice(Session.Capture.values, required=False)
    return_url = fields.Url(required=False)
    checkout = CheckoutInput(required=False)


class CaptureInput(Input):
    amount = fields.Amount(required=False)


class RefundInput(Input):
    amount = fields.Amount(required=False)
    leg = fields.Id(required=False, source="leg_id")
    allocation = fields.Choice(Allocation.values, required=False)
    reason = fields.Text(required=False, max_length=500)


class SessionFilters(Filters):
    status = fields.Choice(Session.Status.values, required=False)
    reference = fields.Text(required=False)


class RefundFilters(Filters):
    status = fields.Choice(Refund.Status.values, required=False)
    reference = fields.Text(required=False, source="session__reference")
