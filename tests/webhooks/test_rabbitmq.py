import json
import signal
import socket
from contextlib import contextmanager

import amqp
import pytest

from outbox.models import Entry, State
from tests.support import brokers
from tests.support.driving import drain, drain_with_retries
from webhooks.streams import rabbitmq
from webhooks.streams.rabbitmq import EXCHANGE


@pytest.fixture
def server(tmp_path, settings):
    with brokers.rabbitmq(tmp_path) as server:
        settings.EVENT_BROKER_URL = server.url
        yield server
        rabbitmq.publisher(server.url).close()


@contextmanager
def channel_to(server):
    with amqp.Connection(f"127.0.0.1:{server.port}") as connection:
        yield connection.channel()


def subscribe(server, pattern, **arguments):
    with channel_to(server) as channel:
        channel.exchange_declare(EXCHANGE, "topic", durable=True, auto_delete=False)
        channel.queue_declare(pattern, durable=True, auto_delete=False, arguments=arguments)
        channel.queue_bind(pattern, EXCHANGE, pattern)


def messages(server, pattern):
    with channel_to(server) as channel:
        return list(iter(lambda: channel.basic_get(pattern, no_ack=True), None))


def live():
    return Entry.objects.filter(state=State.LIVE).count()


@pytest.mark.broker
def test_no_event_is_lost_to_a_broker_that_hangs_and_is_killed(
    bare_shop, announce, server, clock, settings
):
    settings.WEBHOOK_TIMEOUT_SECONDS = 1
    subscribe(server, "#")
    subscribe(server, "*.erased")
    announce("note.written", "note.erased")
    drain_with_retries(clock)
    server.signal(signal.SIGSTOP)
    announce()
    drain()
    server.kill()
    announce()
    drain()
    assert live() == 2
    server.start()
    drain_with_retries(clock)
    everything = messages(server, "#")
    assert {m.message_id: json.loads(m.body) for m in everything} == {
        event["id"]: event for event in bare_shop.events()
    }
    assert {m.headers["merchant"] for m in everything} == {bare_shop.id}
    assert {m.delivery_info["routing_key"] for m in messages(server, "*.erased")} == {"note.erased"}


@pytest.mark.broker
def test_an_event_that_the_broker_refuses_is_tried_again(announce, server, clock):
    subscribe(server, "#", **{"x-max-length": 1, "x-overflow": "reject-publish"})
    for _ in range(2):
        announce()
        drain()
    assert live() == len(messages(server, "#")) == 1
    drain_with_retries(clock)
    assert len(messages(server, "#")) == 1


def test_events_wait_for_a_broker_that_is_down_and_its_password_is_not_logged(announce, settings):
    announce()
    assert not Entry.objects.exists()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings.EVENT_BROKER_URL = f"amqp://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}"
        announce()
        drain()
    attempt = Entry.objects.get(state=State.LIVE).tries.first()
    assert attempt.outcome == "unconfirmed"
    assert "hunter2" not in attempt.detail
