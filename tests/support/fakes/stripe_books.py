"""What Stripe does with cards and payouts. Amounts are as they are on the wire.

Payment methods: `pm_ok`, `pm_3ds`, `pm_processing`, and `pm_` followed by a decline code.
Recipients: `acct_ok`, `acct_slow`, and `acct_broke` for a financial account that cannot pay.
Call `capture`, `cancel`, `create_refund` and the like directly to act as Stripe's dashboard.
"""

import copy
import secrets
import time
from datetime import UTC, datetime

from tests.support.fakes.server import Reply

_DECLINES = ("generic_decline", "insufficient_funds")
_CANCELABLE = ("requires_payment_method", "requires_confirmation", "requires_action")
WRONG_STATE = "payment_intent_unexpected_state"


def error(status, code=None, type="invalid_request_error", **more):
    return Reply(status, {"error": {"type": type, "code": code, "message": "No.", **more}})


class Books:
    def __init__(self):
        self.objects, self.refund_status = {}, "succeeded"
        self.refund_prefix = "re"  # Stripe's is `pyr` for what is not a card.
        self.clock_error = 0  # How far Stripe's clock is ahead of ours, in seconds.
        self.request_key = None  # Of the API request that is being served.

    def all(self, prefix):
        """Newest first."""
        return [it for id, it in reversed(self.objects.items()) if id.startswith(prefix)]

    def held(self):
        return sum(it["amount"] for it in self.all("pi_") if it["status"] == "requires_capture")

    def taken(self):
        return sum(it["amount_received"] - self._refunded(it) for it in self.all("pi_"))

    def disputed(self):
        no_money = ("won", "warning", "prevented")
        return sum(it["amount"] for it in self.all("du_") if not it["status"].startswith(no_money))

    def paid_out(self):
        gone = ("processing", "posted")
        return sum(it["amount"]["value"] for it in self.all("obp_") if it["status"] in gone)

    def pay(self, reference, method="pm_ok"):
        """The shopper finishes a challenge, or enters a card on the Checkout page."""
        found = self.objects[reference]
        assert found["status"] in ("open", "requires_action", "processing")
        if found["status"] != "open":
            self._charge(found, method)
            return
        if not found["payment_intent"]:
            found["payment_intent"] = self.create_intent(**found["_intent"], _page=True)["id"]
        if self._charge(self.objects[found["payment_intent"]], method):
            found |= {"status": "complete", "url": None}

    def create_intent(self, amount, currency, capture_method, payment_method="pm_ok", **rest):
        assert capture_method == "manual"
        if int(amount) < 50:
            raise error(400, "amount_too_small")
        if payment_method.removeprefix("pm_") not in ("ok", "3ds", "processing", *_DECLINES):
            raise error(400, "resource_missing", param="payment_method")
        intent = self._add("pi", "requires_confirmation", amount=int(amount), currency=currency)
        intent |= {"payment_method": payment_method, "amount_received": 0, "latest_charge": None}
        intent |= {"client_secret": f"{intent['id']}_secret_hush", **rest}
        return intent

    def confirm(self, intent, return_url):
        if intent["status"] != "requires_confirmation":
            raise error(400, WRONG_STATE, payment_intent=intent)
        if intent["payment_method"] == "pm_3ds":
            redirect = {"url": f"https://stripe.test/{intent['id']}", "return_url": return_url}
            intent |= {"status": "requires_action", "next_action": {"redirect_to_url": redirect}}
        elif intent["payment_method"] == "pm_processing":
            intent["status"] = "processing"
        elif not self._charge(intent, intent["payment_method"]):
            raise error(
                402, type="card_error", payment_intent=intent, **intent["last_payment_error"]
            )
        return intent

    def capture(self, intent, amount_to_capture):
        if intent["status"] != "requires_capture":
            raise error(400, WRONG_STATE, payment_intent=intent)
        assert int(amount_to_capture) <= intent["amount"]
        intent |= {"status": "succeeded", "amount_received": int(amount_to_capture)}
        self.emit("payment_intent.succeeded", intent)
        return intent

    def cancel(self, intent):
        direct = intent["status"] in _CANCELABLE and "_page" not in intent
        if not (direct or intent["status"] == "requires_capture"):
            raise error(400, WRONG_STATE, payment_intent=intent)
        intent |= {"status": "canceled", "last_payment_error": None, "next_action": None}
        self.emit("payment_intent.canceled", intent)
        return intent

    def create_page(self, mode, line_items, payment_intent_data, success_url, metadata, **rest):
        assert rest["managed_payments"] == {"enabled": "false"}
        [item] = line_items.values()
        assert (mode, item["quantity"]) == ("payment", "1")
        price = item["price_data"]
        intent = {"amount": price["unit_amount"], "currency": price["currency"]}
        page = self._add("cs", "open", metadata=metadata, payment_intent=None, **rest)
        page |= {
            "url": f"https://stripe.test/{page['id']}",
            "amount_total": int(price["unit_amount"]),
            "currency": price["currency"],
            "_intent": intent | payment_intent_data,
        }
        return page

    def expire(self, page):
        if page["status"] != "open":
            raise error(400)
        page |= {"status": "expired", "url": None}
        return page

    def create_refund(self, payment_intent, amount, metadata):
        intent = self.objects[payment_intent]
        disputes = [it for it in self.all("du_") if it["payment_intent"] == payment_intent]
        if any(it["status"] in ("needs_response", "under_review", "lost") for it in disputes):
            raise error(400, "charge_disputed")
        if int(amount) > intent["amount_received"] - self._refunded(intent):
            raise error(400, "charge_already_refunded")
        own = {"payment_intent": payment_intent, "amount": int(amount), "metadata": metadata}
        own |= {"object": "refund", "currency": intent["currency"]}
        refund = self._add(self.refund_prefix, self.refund_status, **own)
        refund["balance_transaction"] = self._add("txn", "pending", reporting_category="refund")[
            "id"
        ]
        self.emit("refund.created", refund)
        return refund

    def fail_refund(self, reference):
        self.objects[reference] |= {"status": "failed", "failure_reason": "lost_or_stolen_card"}
        self.emit("refund.failed", self.objects[reference])

    def dispute(self, reference, amount=None, status="needs_response", reason="fraudulent"):
        intent = self.objects[reference]
        dispute = self._add("du", status, object="dispute", payment_intent=reference, metadata={})
        dispute |= {
            "amount": amount or intent["amount_received"],
            "currency": intent["currency"],
            "reason": reason,
            "livemode": False,
            "balance_transactions": [],
            "evidence_details": {"due_by": int(time.time()) + 10 * 86400},
        }
        self.emit("charge.dispute.created", dispute)
        return dispute

    def update_dispute(self, reference, status):
        self.objects[reference]["status"] = status
        is_closed = status in ("won", "lost", "warning_closed")
        self.emit(f"charge.dispute.{'closed' if is_closed else 'updated'}", self.objects[reference])

    def emit(self, type, record):
        request = {"id": None, "idempotency_key": self.request_key}
        return self._add(
            "evt", None, type=type, data={"object": copy.deepcopy(record)}, request=request
        )

    def create_payout(self, to, amount, **rest):
        assert rest["from"] == {"financial_account": "fa_main", "currency": amount["currency"]}
        assert type(amount["value"]) is int
        if to["recipient"] == "acct_broke":
            raise error(400, "outbound_payment_insufficient_funds", "insufficient_funds")
        status = "processing" if to["recipient"] == "acct_slow" else "posted"
        payout = self._add("obp", status, to=to, amount=amount, **rest)
        payout["created"] = datetime.now(UTC).isoformat()
        return payout

    def _charge(self, intent, method):
        card = {"last4": "4242", "capture_before": int(time.time()) + 5 * 86400}
        charge = self._add("ch", "succeeded", payment_method_details={"card": card})
        intent |= {"status": "requires_capture", "latest_charge": charge["id"], "next_action": None}
        if (code := method.removeprefix("pm_")) in _DECLINES:
            charge |= {"status": "failed", "failure_code": "card_declined"}
            intent["last_payment_error"] = {"code": "card_declined", "decline_code": code}
            intent["status"] = "requires_payment_method"
        else:
            self.emit("payment_intent.amount_capturable_updated", intent)
        return charge["status"] == "succeeded"

    def _refunded(self, intent):
        own = [it for it in self.all(("re_", "pyr_")) if it["payment_intent"] == intent["id"]]
        return sum(it["amount"] for it in own if it["status"] != "failed")

    def _add(self, prefix, status, **fields):
        id = f"{prefix}_{secrets.token_hex(12)}"
        created = int(time.time() + self.clock_error)
        self.objects[id] = {"id": id, "status": status, "created": created, **fields}
        return self.objects[id]
