"""No row names a row of another merchant."""

from ops.audit.promises import same_merchant

_SESSION, _LEG = "payment_sessions_session", "payment_sessions_leg"

CHECKS = [
    same_merchant(_LEG, "session_id", _SESSION),
    same_merchant(_LEG, "provider_id", "providers_provider"),
    same_merchant("payment_sessions_refund", "session_id", _SESSION),
    same_merchant("payment_sessions_refundpart", "refund_id", "payment_sessions_refund"),
    same_merchant("payment_sessions_refundpart", "leg_id", _LEG),
    same_merchant("outbox_entry", "subject", _SESSION, key="key"),
    same_merchant("outbox_entry", "destination", "providers_provider", key="key"),
    same_merchant("outbox_entry", "destination", "webhooks_endpoint", key="key"),
    same_merchant("events_event", "subject", _SESSION),
    same_merchant("events_transition", "subject", _SESSION, key="object_id"),
    same_merchant("payments_api_idempotencykey", "object_id", _SESSION),
]
