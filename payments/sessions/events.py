from payments.events.catalog import declare
from payments.sessions.serializers import DisputeSerializer, RefundSerializer, SessionSerializer

ACTION_REQUIRED = declare("session.action_required", SessionSerializer)
ATTEMPT_FAILED = declare("session.attempt_failed", SessionSerializer)
AUTHORIZED = declare("session.authorized", SessionSerializer)
COMPLETED = declare("session.completed", SessionSerializer)
ROLLBACK_STARTED = declare("session.rollback_started", SessionSerializer)
FAILED = declare("session.failed", SessionSerializer)
EXPIRED = declare("session.expired", SessionSerializer)
CANCELED = declare("session.canceled", SessionSerializer)
FUNDS_RETURNED = declare("session.funds_returned", SessionSerializer)
RETURN_FAILED = declare("session.return_failed", SessionSerializer)
PARTIALLY_REFUNDED = declare("session.partially_refunded", SessionSerializer)
FULLY_REFUNDED = declare("session.fully_refunded", SessionSerializer)
OVERPAID = declare("session.overpaid", SessionSerializer)

DISPUTE_OPENED = declare("dispute.opened", DisputeSerializer)
DISPUTE_UPDATED = declare("dispute.updated", DisputeSerializer)
DISPUTE_WON = declare("dispute.won", DisputeSerializer)
DISPUTE_LOST = declare("dispute.lost", DisputeSerializer)

REFUND_SUCCEEDED = declare("refund.succeeded", RefundSerializer)
REFUND_PARTIALLY_SUCCEEDED = declare("refund.partially_succeeded", RefundSerializer)
REFUND_FAILED = declare("refund.failed", RefundSerializer)
