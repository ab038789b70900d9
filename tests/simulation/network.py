"""Stands in for `outbox.http.request`, so the real driver and signing run with no socket."""

from urllib.parse import unquote

import orjson
from django.db import connection

from outbox import http
from tests.simulation.world import DAY, MAX_CLOCK_ERROR, MINUTE


class Network:
    def __init__(self, world):
        self.world = world
        self.hosts = {}  # A `Provider` or a `Receiver`, by name.
        self._down_until = {}

    def add(self, name, host):
        self.hosts[name] = host
        return f"https://{name}.invalid"

    def request(self, method, url, *, headers, body=None, **limits):
        assert not connection.in_atomic_block, "A call was made inside a transaction."
        name, _, path = url.removeprefix("https://").partition(".invalid")
        host, world = self.hosts[name], self.world
        if http.time_left(1) <= 0:
            raise http.NoReply("timed out", sent=False)
        if hasattr(host, "receive"):
            return self._carry(headers["webhook-id"], lambda: host.receive(headers, body))
        if world.fault("provider refuses connections", 0.01):
            host.refuses_until = world.now + world.span(1, 10 * MINUTE)
        if host.refuses_until > world.now:
            raise http.NoReply("connection refused", sent=False)
        if path.startswith("/payments/"):
            key = unquote(path.removeprefix("/payments/"))
            return self._carry(f"movements of {key}", lambda: host.movements(key))
        if path.startswith("/changes"):
            cursor = path.partition("cursor=")[2].partition("&")[0]
            return self._carry(f"feed of {name}", lambda: host.listing.changes(cursor))
        if method == "GET":
            key = path.removeprefix("/operations/")
            reply = self._carry(key, lambda: host.look_up(key))
            if world.fault("worker freezes between look-up and send", 0.002):
                world.pass_time(world.span(10, 3 * MINUTE))
            return reply
        request = orjson.loads(body)
        if path == "/balance":
            token = request["token"]
            return self._carry(token, lambda: host.balance(token, request.get("pin")))
        if world.fault("request arrives late", 0.04):
            world.later(world.span(0.5, _longest_flight(host)), host.perform, request)
            raise http.NoReply("timed out", sent=True)
        return self._carry(request["key"], lambda: host.perform(request))

    def _carry(self, topic, serve):
        world = self.world
        world.pass_time(0)
        if self._down_until.get(topic, 0) > world.now:
            return self._no_answer()
        if world.fault("request is lost", 0.04):
            return self._no_answer(topic)
        answer = serve()
        world.note("call", topic, answer.get("status"))
        if world.fault("reply is lost", 0.04):
            return self._no_answer(topic, arrived=True)
        return http.Reply(200, {}, orjson.dumps(answer))

    def _no_answer(self, topic=None, *, arrived=False):
        world = self.world
        if topic and world.fault("outage follows", 0.15):
            self._down_until[topic] = world.now + world.span(MINUTE, 10 * DAY)
        match world.random.randrange(5):
            case 0:
                return http.Reply(503, {"Retry-After": "30"}, b"")
            case 1:
                return http.Reply(404, {}, b'{"status": "not_found"}')  # From a proxy.
            case 2 if not arrived:
                raise http.NoReply("connection refused", sent=False)
        raise http.NoReply("timed out", sent=True)


def _longest_flight(provider):
    """What Paykeel assumes: no request outlasts a day, or a key that is kept for less."""
    day = DAY - 2 * MAX_CLOCK_ERROR  # As the fastest clock counts it, from a start on the slowest.
    return min(provider.key_lifetime or day, day) - 5 * MINUTE  # Less a frozen worker's leap.
