"""One try at a delivery: sign it, post it, and judge the answer by its status alone."""

import time
from http import HTTPStatus

from outbox import http
from outbox.db import rows, units
from outbox.handlers import Result, Verdict
from outbox.models import Entry
from payments.events.models import Event
from webhooks import deliveries, endpoints, sending, signing
from webhooks.models import Endpoint, Status

# Nobody needs the reply's body. Reading a short one lets the connection be used again.
_MAX_REPLY_BYTES = 4096


class WebhookHandler(sending.EventHandler):
    def sender(self, entries: list[Entry]) -> sending.Send:
        found = rows.by_id(Endpoint, (entry.destination for entry in entries))
        # Decrypted before the call, so that a wrong ENCRYPTION_KEYS uses up no retry.
        secrets = {
            endpoint.id: [endpoint.secret.reveal(), *endpoint.old_secrets_at(time.time())]
            for endpoint in found.values()
            if endpoint.status == Status.ACTIVE
        }

        def send(entry: Entry, event: Event) -> Result:
            endpoint = found[entry.destination]
            if endpoint.status != Status.ACTIVE:
                return sending.skipped(f"The endpoint is {endpoint.status.lower()}.")
            return _deliver(endpoint, event, secrets[endpoint.id])

        return send


def _deliver(endpoint: Endpoint, event: Event, secrets: list[str]) -> Result:
    try:
        reply = _post(endpoint.url, event, secrets)
    except http.NoReply as failure:
        return Result(Verdict.RETRY, "no_reply", str(failure), sent=failure.sent)
    outcome, detail = f"http_{reply.status}", f"The receiver answered {reply.status}."
    if reply.ok:
        return Result(Verdict.DONE, deliveries.DELIVERED, detail)
    if reply.status == HTTPStatus.GONE and _disable_as_gone(endpoint):
        return Result(Verdict.DONE, outcome, f"{detail} The endpoint is now disabled.")
    if 300 <= reply.status < 400:
        detail += " Redirects are not followed."
    return Result(Verdict.RETRY, outcome, detail, retry_after=reply.retry_after)


def _post(url: str, event: Event, secrets: list[str]) -> http.Reply:
    body = event.payload.encode()
    headers = signing.headers(event_id=event.id, body=body, secrets=secrets, at=int(time.time()))
    return http.request(
        "POST",
        url,
        headers={"Content-Type": "application/json", **headers},
        body=body,
        guarded=True,
        max_bytes=_MAX_REPLY_BYTES,
        truncate=True,
    )


def _disable_as_gone(called: Endpoint) -> bool:
    """Disables the endpoint, unless the merchant has since pointed it somewhere else.

    It has a transaction of its own, so that recording ordinary deliveries locks no endpoint.
    """
    with units.begin("worker") as unit:
        endpoint = unit.lock_one(Endpoint, called.id)
        if unchanged := endpoint.url == called.url:
            endpoints.disable(endpoint, reason="gone")
    return unchanged
