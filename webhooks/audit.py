"""No event is delivered to another merchant's endpoint."""

from payments.base.audit import same_merchant

CHECKS = [same_merchant("outbox_entry", "destination", "webhooks_endpoint", key="key")]
