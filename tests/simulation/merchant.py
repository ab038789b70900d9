"""A merchant's own system. It knows only what the API and its webhooks tell it."""

from functools import cache, partial
from io import BytesIO
from itertools import count
from urllib.parse import urlencode, urlsplit

import orjson
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest

from tests.simulation.provider import Provider
from tests.simulation.receiver import Receiver
from tests.simulation.world import DAY, HOUR
from tests.support.shop import Shop

_SECRET = "simulated"
_PROVIDERS = {"gift": "gift_card", "card": "card", "spare": "card", "bank": "payout"}


class Merchant:
    def __init__(self, world, network, name):
        self.world, self.name = world, name
        self.told = []  # Every object in every answer and webhook.
        self.latest = {}  # The newest version of each, by id.
        self.orders = {}  # What it asked for, by its own reference.
        self.erased, self.moves = {}, []  # For the auditor.
        self.complaints = []
        self.has_closed_wallets = False
        self.providers = {}  # By Paykeel's id for them.
        self._shop, self._keys = Shop(name), count()
        self.id = self._shop.id
        self.refusal = None  # The status of the latest answer that `ask` returned None for.
        for provider, kind in _PROVIDERS.items():
            self._add_provider(network, provider, kind)
        self.receiver = Receiver(self._learn)
        endpoint = {"url": network.add(name, self.receiver)}
        self.receiver.secret = self.create("/v1/webhook-endpoints", endpoint)["secret"]

    def ask(self, method, path, body=None):
        """Asks until there is an answer, with one key. Returns the object, or None if refused."""
        key, world = next(self._keys), self.world
        status, answer = self.send(method, path, body, key=key)
        began = world.age
        while status == 503 or world.fault("merchant misses the answer", 0.03):
            yield world.span(0.01, 60) + (world.age - began) / 2  # A hold can last for days.
            first = status, answer.get("id")
            status, answer = self.send(method, path, body, key=key)
            if first[0] < 300 and status != 503 and (status, answer.get("id")) != first:
                self.complaints.append(f"{path} answered {first}, and then {status}: {answer}")
        self.refusal = status
        return answer if status < 300 else None

    def create(self, path, body):
        """For setting up, when nothing can go wrong."""
        status, answer = self.send("POST", path, body, key=next(self._keys))
        assert status == 201, answer
        return answer

    def send(self, method, path, body=None, *, key=None):
        status, content = visit(method, path, body, secret=self._shop.api_key, key=key)
        answer = orjson.loads(content) if status != 500 else {}
        self.world.note(self.name, method, path, body, status, answer.get("code", answer.get("id")))
        if status in (401, 500) or (status == 400 and not self._deserves(answer, body)):
            self.complaints.append(f"{method} {path} {body} answered {status}: {answer}")
        elif status < 300:
            self._learn(answer)
        return status, answer

    def look(self, path):
        """What is there at this instant."""
        status, answer = self.send("GET", path)
        return self.look(path) if status == 503 else answer

    def everything(self, collection):
        found, path = [], f"/v1/{collection}?limit=100"
        while path:
            _, page = self.send("GET", path)
            found, path = found + page["results"], page["next"]
        return found

    def feed(self):
        events, query = [], ""
        while (page := self.send("GET", f"/v1/events?limit=1000{query}")[1])["results"]:
            events, query = events + page["results"], f"&cursor={page['cursor']}"
        return events

    def heard_of(self, session_id):
        """The references of the disputes and outside refunds that it knows to have taken money."""
        its = [it for it in self.latest.values() if it.get("session") == session_id]
        refunds = [it["parts"][0] for it in its if it.get("origin") == "provider"]
        disputes = [it for it in its if it["status"] in ("OPEN", "LOST")]
        return [it["provider_reference"] for it in refunds + disputes if it["provider_reference"]]

    def offer(self, session_id):
        """What refunding all that is left would give to each leg. None if a wallet cannot pay."""
        path = f"/v1/sessions/{session_id}/refunds/preview"
        _, preview = self.send("POST", path, {})
        if "disabled" in preview.get("detail", ""):
            _, preview = self.send("POST", path, {"destination": "gift_card"})
        if preview.get("code") in ("insufficient_funds", "account_frozen"):
            return None
        return {part["leg"]: part["amount"] for part in preview.get("parts", [])}

    def _deserves(self, problem, body):
        """Whether a 400 is right. A shop's own code makes few such mistakes."""
        names_closed = self.has_closed_wallets and "closed" in problem["detail"]
        return names_closed or _leaves_a_card_too_little(body)

    def _learn(self, obj):
        if "version" in obj:
            self.told.append(obj)
            if obj["version"] >= self.latest.get(obj["id"], obj)["version"]:
                self.latest[obj["id"]] = obj

    def _add_provider(self, network, name, kind):
        lifetime = self.world.random.choice([0, HOUR, DAY])
        features = {
            "movements": kind != "payout" and self.world.chance(0.8),
            "multi_capture": kind == "card" and self.world.chance(0.85),
            "pins": kind == "gift_card",
        }
        provider = Provider(
            self.world,
            f"{self.name}-{name}",
            key_lifetime=lifetime,
            reports=features["movements"],
            multi_capture=features["multi_capture"],
        )
        settings = {
            "base_url": network.add(provider.name, provider),
            "secret": _SECRET,
            "key_lifetime_seconds": lifetime,
            "features": [feature for feature, has in features.items() if has],
            **({"minimum_amount": {"EUR": 50}} if kind == "card" else {}),
        }
        self.providers[self._shop.add_provider(name, kind, settings).id] = provider
        provider.notify = partial(self._notify, self.world.random.choice([0, 0.5, 0.5, 1]))

    def _notify(self, reliability, operation):
        """A provider's notification, which Paykeel cannot count on."""
        if self.world.chance(reliability):
            hint = {"key": operation.key}
            delay = self.world.span(0.1, 60)
            self.world.later(delay, visit, "POST", operation.notify_url, hint, _SECRET)


def visit(method, url, body=None, secret="", key=None, form=None):
    """One request through the whole of Django, without the cost of its test client."""
    address, content = urlsplit(url), b"" if body is None else orjson.dumps(body)
    if form:
        content = urlencode(form).encode()
    request = WSGIRequest(
        {
            "REQUEST_METHOD": method,
            "PATH_INFO": address.path,
            "QUERY_STRING": address.query,
            "CONTENT_TYPE": "application/x-www-form-urlencoded" if form else "application/json",
            "CONTENT_LENGTH": str(len(content)),
            "HTTP_HOST": "localhost",
            "HTTP_AUTHORIZATION": f"Bearer {secret}",
            "HTTP_IDEMPOTENCY_KEY": "" if key is None else f"key-{key}",
            "wsgi.input": BytesIO(content),
            "wsgi.url_scheme": "http",
        }
    )
    response = _application().get_response(request)
    return response.status_code, response.content


_application = cache(WSGIHandler)


def _leaves_a_card_too_little(body):
    """The last card's share is known, and under 50."""
    *others, last = (body or {}).get("legs") or [{}]
    if last.get("type") != "card" or "amount" in last or not all("amount" in o for o in others):
        return False
    return 0 < body["amount"] - sum(other["amount"] for other in others) < 50
