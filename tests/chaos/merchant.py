"""A merchant's own system: an HTTP client that retries under one key, and a webhook receiver."""

import random
import threading
import time
import uuid
from collections import Counter
from contextlib import suppress

import orjson
import urllib3

from ops.errors import CannotRun
from tests.simulation.receiver import Receiver as Log
from tests.support.receiver import Receiver
from tests.support.shop import Shop

_PATIENCE_SECONDS = 180
_KINDS = ("gift_card", "card", "payout")


class Merchant:
    def __init__(self, name, port, sandbox):
        self.name, self.rough = name, False
        self.orders, self.told, self.complaints = {}, [], []  # For the auditor.
        self.latest = {}
        self.faults = Counter()
        self._lock = threading.Lock()
        self._http = urllib3.HTTPConnectionPool(
            "127.0.0.1", port, maxsize=100, retries=False, timeout=10
        )
        shop = Shop(name)
        self.id = shop.id
        self._authorization = {"Authorization": f"Bearer {shop.api_key}"}
        for kind in _KINDS:
            shop.add_provider(kind, kind, sandbox.settings)
        self.receiver = Log(self._learn)
        endpoint = {"url": _Endpoint(self).url}
        self.receiver.secret = self.post("/v1/webhook-endpoints", endpoint)["secret"]

    def post(self, path, body=None):
        """The object, or None if it was refused. Now and then the request is sent twice."""
        key = str(uuid.uuid4())
        status, answer = self._ask("POST", path, body, key)
        if status < 300 and self.rough and random.random() < 0.03:
            self.faults["requests sent twice"] += 1
            again = self._ask("POST", path, body, key)
            if (again[0], again[1].get("id")) != (status, answer["id"]):
                self.complaints.append(f"{path} answered {answer['id']}, and then {again}")
        return answer if status < 300 else None

    def get(self, path):
        status, answer = self._ask("GET", path)
        if status != 200:
            self.complaints.append(f"{path}, which was shown before, answered {status}")
        return answer

    def send_form(self, url, form):
        """A shopper's browser, which tries once."""
        with suppress(urllib3.exceptions.HTTPError):
            path = urllib3.util.parse_url(url).path
            self._http.request("POST", path, fields=form, redirect=False)

    def everything(self, collection):
        found, path = [], f"/v1/{collection}?limit=100"
        while path:
            page = self.get(urllib3.util.parse_url(path).request_uri)
            found += page["results"]
            path = page["next"]
        return found

    def feed(self):
        events, query = [], ""
        while (page := self.get(f"/v1/events?limit=1000{query}"))["results"]:
            events += page["results"]
            query = f"&cursor={page['cursor']}"
        return events

    def _ask(self, method, path, body=None, key=""):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            status, answer = self.send(method, path, body, key)
            if status in (400, 401, 500) or answer.get("code") == "idempotency_key_reused":
                self.complaints.append(f"{method} {path} {body} answered {status}: {answer}")
            if status < 500 and answer.get("code") != "request_in_progress":
                if status < 300:
                    self._learn(answer)
                return status, answer
            self.faults["requests retried"] += 1
            time.sleep(random.uniform(0.3, 1))
        raise CannotRun(f"{method} {path} had no answer for {_PATIENCE_SECONDS} s.")

    def send(self, method, path, body, key):
        headers = {**self._authorization, "Idempotency-Key": key}
        try:
            content = None if body is None else orjson.dumps(body)
            response = self._http.request(method, path, body=content, headers=headers)
        except urllib3.exceptions.HTTPError:
            return 599, {}
        return response.status, orjson.loads(response.data)

    def _learn(self, obj):
        with self._lock:
            if "version" in obj:
                self.told.append(obj)
                if obj["version"] >= self.latest.get(obj["id"], obj)["version"]:
                    self.latest[obj["id"]] = obj


class _Endpoint(Receiver):
    """While things are rough, it fails before it has kept an event, or after."""

    def __init__(self, merchant):
        self._merchant = merchant
        super().__init__()

    def _take(self, received):
        merchant = self._merchant
        luck = random.random() if merchant.rough else 1
        if luck < 0.04:
            merchant.faults["webhooks spoiled"] += 1
        if luck < 0.002:
            time.sleep(2)
        if luck < 0.02:
            return random.choice([None, 500, 503]), {}, b""
        if len(received.body) == int(received.headers["Content-Length"]):  # Or its sender died.
            merchant.receiver.receive(received.headers, received.body)
        return None if luck < 0.04 else 200, {}, b""
