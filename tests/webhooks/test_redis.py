import json
import signal
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest
import redis

from outbox.db import units
from payments.base import ids
from payments.events.models import Transition
from tests.support import brokers
from tests.support.commands import eventually
from webhooks.streams import pubsub


@pytest.fixture
def server(tmp_path, settings):
    with brokers.redis(tmp_path) as server:
        settings.REDIS_URL = server.url
        yield server
        pubsub.publisher(server.url).close()
        pubsub.publisher.cache_clear()


def listen(server):
    listener = redis.Redis.from_url(server.url).pubsub()
    listener.psubscribe("*")
    assert listener.get_message(timeout=5)["type"] == "psubscribe"

    def hear(timeout=5):
        if message := listener.get_message(timeout=timeout):
            return SimpleNamespace(
                channel=message["channel"].decode(), **json.loads(message["data"])
            )
        return None

    return hear


def move(shop, object_id, target, *, commit=True):
    with suppress(InterruptedError), units.begin("test") as unit:
        names = {"merchant_id": shop.id, "subject": object_id, "object_id": object_id}
        unit.add(Transition(**names, target=target, actor="test", created_at=unit.now))
        unit.write()
        if not commit:
            raise InterruptedError


def test_only_an_intents_committed_transitions_are_published_in_order(bare_shop, server):
    hear, intent = listen(server), ids.new("int")
    move(bare_shop, ids.new("ses"), "CREATED")
    move(bare_shop, intent, "FAILED", commit=False)
    move(bare_shop, intent, "CREATED")
    move(bare_shop, intent, "SETTLED")
    assert [(m.channel, m.object, m.to) for m in (hear(), hear())] == [
        (f"intent.{intent}", intent, "CREATED"),
        (f"intent.{intent}", intent, "SETTLED"),
    ]


def test_a_hung_redis_is_never_waited_for_and_its_queue_is_bounded(bare_shop, server, monkeypatch):
    monkeypatch.setattr(pubsub, "MAX_WAITING", 3)
    callers, connect = set(), redis.ConnectionPool.get_connection

    def note_caller(*arguments, **options):
        callers.add(threading.current_thread().name)
        return connect(*arguments, **options)

    monkeypatch.setattr(redis.ConnectionPool, "get_connection", note_caller)
    server.signal(signal.SIGSTOP)
    for _ in range(20):
        move(bare_shop, ids.new("int"), "CREATED")
    assert Transition.objects.count() == 20
    assert eventually(lambda: callers) == {"redis"}
    assert pubsub.publisher(server.url)._waiting.qsize() <= 3
    server.signal(signal.SIGCONT)


def test_publishing_goes_on_after_a_restart(bare_shop, server):
    hear = listen(server)
    move(bare_shop, ids.new("int"), "CREATED")
    assert hear()
    server.kill()
    move(bare_shop, ids.new("int"), "CREATED")
    server.start()
    hear = listen(server)
    assert eventually(lambda: move(bare_shop, ids.new("int"), "SETTLED") or hear(0.2))
