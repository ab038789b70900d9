"""Reads the supplied publication with `pgoutput`, as Debezium would. Debezium itself is not run."""

import json
import struct
from io import BytesIO
from pathlib import Path

import pytest
from django.db import connection

from payments.events.models import Event

DEPLOY = Path(__file__).parents[2] / "deploy"
CONFIG = json.loads((DEPLOY / "debezium.json").read_text())["config"]
SLOT, PUBLICATION = CONFIG["slot.name"], CONFIG["publication.name"]
ROLE = CONFIG["database.user"]


@pytest.fixture
def changes(transactional_db):
    def read():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT data FROM pg_logical_slot_get_binary_changes("
                "%s, NULL, NULL, 'proto_version', '1', 'publication_names', %s)",
                [SLOT, PUBLICATION],
            )
            return list(decode(BytesIO(data) for (data,) in cursor.fetchall()))

    with connection.cursor() as cursor:
        cursor.execute(f"CREATE ROLE {ROLE}")
        cursor.execute((DEPLOY / "debezium.sql").read_text())
        cursor.execute(
            "SELECT pg_create_logical_replication_slot(%s, %s)", [SLOT, CONFIG["plugin.name"]]
        )
    yield read
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_drop_replication_slot(%s)", [SLOT])
        cursor.execute(f"DROP PUBLICATION {PUBLICATION}")
        cursor.execute(f"DROP SCHEMA debezium CASCADE; DROP OWNED BY {ROLE}; DROP ROLE {ROLE}")


def decode(messages):
    """The table and row of each insert. Any other change fails the test."""
    for message in messages:
        kind = message.read(1)
        assert kind in b"BCRI"
        if kind == b"R":
            unpack(message, "i")
            table, columns = f"{name(message)}.{name(message)}", []
            for _ in range(unpack(message, "ch")):
                unpack(message, "b")
                columns.append(name(message))
                unpack(message, "ii")
        elif kind == b"I":
            unpack(message, "ich")
            yield table, {column: value(message) for column in columns}


def unpack(message, layout):
    return struct.unpack(f"!{layout}", message.read(struct.calcsize(f"!{layout}")))[-1]


def name(message):
    return b"".join(iter(lambda: message.read(1), b"\0")).decode()


def value(message):
    return message.read(unpack(message, "i")).decode() if message.read(1) == b"t" else None


def test_the_publication_carries_each_event_once_in_the_columns_that_the_router_reads(
    bare_shop, changes, announce
):
    def routed(row, option):
        return row[CONFIG[f"transforms.outbox.{option}"]]

    announce("note.written", "note.erased", text="".join(map(str, range(5000))))
    events = bare_shop.events()  # Reading the feed updates the rows.
    subjects = dict(Event.objects.values_list("id", "subject"))
    Event.objects.all().delete()
    headers = CONFIG["transforms.outbox.table.fields.additional.placement"].split(",")
    assert len(events) == 2
    for (table, row), event in zip(changes(), events, strict=True):
        assert table == CONFIG["table.include.list"]
        assert routed(row, "table.field.event.id") == event["id"]
        assert routed(row, "table.field.event.key") == subjects[event["id"]]
        assert routed(row, "route.by.field") == event["type"]
        assert json.loads(routed(row, "table.field.event.payload")) == event
        assert [row[header.split(":")[0]] for header in headers] == [event["type"], bare_shop.id]


def test_each_heartbeat_gives_the_slot_a_change_while_no_events_occur(changes):
    with connection.cursor() as cursor:
        for _ in range(3):
            cursor.execute(f"SET LOCAL ROLE {ROLE}; {CONFIG['heartbeat.action.query']}")
        kept = cursor.execute("SELECT count(*) FROM debezium.heartbeat").fetchone()
    assert [table for table, _ in changes()] == ["debezium.heartbeat"] * 3
    assert "heartbeat" not in CONFIG["table.include.list"]
    assert kept == (1,)
