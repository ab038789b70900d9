"""What Stripe is asked for when a hold is placed, typed by the SDK's own description of the API."""

from typing import TYPE_CHECKING

from django.conf import settings

from payments.providers.contract import Operation
from payments.providers.drivers import rest
from payments.providers.drivers.stripe import amounts

if TYPE_CHECKING:
    from stripe.params import PaymentIntentCreateParams
    from stripe.params.checkout import SessionCreateParams

# Stripe refuses any other. Without one, its page follows the browser.
_LOCALES = (
    *("ar", "bg", "cs", "da", "de", "el", "en", "en-GB", "es", "es-419", "et", "fi", "fil", "fr"),
    *("fr-CA", "he", "hi-IN", "hr", "hu", "id", "it", "ja", "ko", "lt", "lv", "ms", "mt", "nb"),
    *("nl", "pl", "pt", "pt-BR", "ro", "ru", "sk", "sl", "sv", "th", "tr", "vi", "zh", "zh-HK"),
    "zh-TW",
)


def for_intent(operation: Operation) -> "PaymentIntentCreateParams":
    params: PaymentIntentCreateParams = {
        "amount": amounts.to_wire(operation.amount, operation.currency),
        "currency": operation.currency.lower(),
        "capture_method": "manual",
        "payment_method": operation.token or "",
        "allowed_payment_method_types": ["card"],
        "metadata": rest.metadata(operation),
    }
    if "customer" in operation.options:
        params["customer"] = operation.options["customer"]
    return params


def for_page(operation: Operation) -> "SessionCreateParams":
    params: SessionCreateParams = {
        "mode": "payment",
        "line_items": [
            {
                "quantity": 1,
                "price_data": {
                    "currency": operation.currency.lower(),
                    "unit_amount": amounts.to_wire(operation.amount, operation.currency),
                    "product_data": {"name": "Total"},
                },
            }
        ],
        "allowed_payment_method_types": ["card"],
        "adaptive_pricing": {"enabled": False},  # The other legs are in this currency too.
        # Some new accounts have it on, and then refuse a price that has no tax code.
        "managed_payments": {"enabled": False},
        "payment_intent_data": {"capture_method": "manual", "metadata": rest.metadata(operation)},
        "success_url": return_url(operation),
        "cancel_url": return_url(operation),
        "metadata": rest.metadata(operation),
    }
    if "customer" in operation.options:
        params["customer"] = operation.options["customer"]
    if locale := operation.locale_among(_LOCALES):
        params["locale"] = locale
    return params


def return_url(operation: Operation) -> str:
    """Without one, Stripe offers 3-D Secure only to its own JavaScript."""
    return operation.return_url or str(settings.PUBLIC_URL)
