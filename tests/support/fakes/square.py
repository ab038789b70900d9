"""Square's gift cards. Where its rules are unknown, this takes the more dangerous reading:
refunds are not capped, and a refusal does not bind its key."""

import secrets
from datetime import UTC, datetime, timedelta

from tests.support.fakes.server import Reply

SECRET, LOCATION = "EAAA-square-secret", "L1"


def error(status, code, **more):
    return Reply(status, {"errors": [{"category": "INVALID_REQUEST_ERROR", "code": code, **more}]})


class FakeSquare:
    settings = {"secret": SECRET, "location_id": LOCATION}

    def __init__(self):
        self.cards, self.activities, self.keys, self.page_size = {}, [], {}, 100

    def issue(self, amount, currency="EUR", state="ACTIVE"):
        number = f"77833{secrets.randbelow(10**11):011}"
        self.cards[number] = {
            "id": f"gftc:{secrets.token_hex(16)}",
            "gan": number,
            "state": state,
            "balance_money": {"amount": amount, "currency": currency},
        }
        return number

    def balance(self, number):
        return self.cards[number]["balance_money"]["amount"]

    def taken(self):
        return -sum(change for change, _, _ in self.activities)

    def __call__(self, request):
        assert request.headers["Square-Version"] == "2026-11-18"
        if request.headers["Authorization"] != f"Bearer {SECRET}":
            raise error(401, "UNAUTHORIZED")
        match request.method, request.path:
            case "POST", "/v2/gift-cards/from-gan":
                number = request.json()["gan"]
                if number not in self.cards:
                    raise error(404, "NOT_FOUND", detail=f"No card {number}")
                return Reply(200, {"gift_card": self.cards[number]})
            case "POST", "/v2/gift-cards/activities":
                return self._once(request.json())
            case "GET", "/v2/gift-cards/activities":
                return self._list(**request.query)
        raise AssertionError(request.target)

    def _once(self, body):
        key = body.pop("idempotency_key")
        assert 1 <= len(key) <= 128
        if key not in self.keys:
            self.keys[key] = body, self._perform(**body["gift_card_activity"])
        assert self.keys[key][0] == body, "a key was reused with other parameters"
        return Reply(200, {"gift_card_activity": self.keys[key][1]})

    def _perform(self, type, location_id, gift_card_id, **rest):
        assert location_id == LOCATION
        [card] = [card for card in self.cards.values() if card["id"] == gift_card_id]
        [details] = [rest[f"{type.lower()}_activity_details"] for _ in rest]
        money, balance = details["amount_money"], card["balance_money"]
        change = {"REDEEM": -1, "REFUND": 1}[type] * money["amount"]
        if type == "REFUND":
            assert details["redeem_activity_id"] in [a["id"] for _, _, a in self.activities]
        wrong = card["state"] != "ACTIVE" or money["currency"] != balance["currency"]
        if wrong or balance["amount"] + change < 0:
            raise error(400, "BAD_REQUEST", detail=f"Card {card['gan']} cannot do that")
        balance["amount"] += change
        activity = {"id": f"gcact_{secrets.token_hex(8)}", "type": type, **rest}
        activity |= {"gift_card_id": card["id"], "gift_card_gan": card["gan"]}
        self.activities.append((change, datetime.now(UTC), activity))
        return activity

    def _list(self, gift_card_id, sort_order, limit, begin_time=None, type=None, cursor=0):
        assert sort_order == "DESC"
        assert int(limit) <= 100
        year_ago = datetime.now(UTC) - timedelta(days=365)
        since = datetime.fromisoformat(begin_time) if begin_time else year_ago
        found = [
            it
            for _, at, it in reversed(self.activities)
            if it["gift_card_id"] == gift_card_id and at >= since and type in (None, it["type"])
        ]
        end = int(cursor) + self.page_size
        page = {"gift_card_activities": found[int(cursor) : end]} if found else {}
        return Reply(200, page | ({"cursor": str(end)} if found[end:] else {}))
