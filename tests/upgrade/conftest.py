import gzip
import json
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

import psycopg
import pytest
import time_machine
from django.db import connection

from payments.sandbox.records import NoReply

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def world():
    """What the release's merchant knew: its key, its ids, and all that the API showed it."""
    return json.loads(gzip.decompress((FORMAT_1 / "world.json.gz").read_bytes()))


@pytest.fixture
def clock(world):
    with time_machine.travel(datetime.fromisoformat(world["written_at"]), tick=True) as traveller:
        yield traveller


@pytest.fixture
def released_database(world, clock, postgres, django_db_setup, django_db_blocker, settings):
    """Django is connected to the database as the release left it, under the release's secrets."""
    for name, value in world["settings"].items():
        setattr(settings, name, value)
    postgres.create_database("released")
    with psycopg.connect(postgres.url("released")) as restoring:
        restoring.execute(gzip.decompress((FORMAT_1 / "database.sql.gz").read_bytes()))
    with django_db_blocker.unblock():
        _connect_to("released")
        yield
        _connect_to("paykeel")
    with psycopg.connect(postgres.url(), autocommit=True) as server:
        server.execute("DROP DATABASE released WITH (FORCE)")


@pytest.fixture
def books(world, clock, sandbox):
    """The provider has performed what the release sent it, under the same references."""
    for done in world["performed"]:
        with patch("secrets.token_hex", return_value=done["reference"].removeprefix("sbx_")):
            try:
                sandbox.books.perform(done["body"])
            except NoReply:
                continue
    return sandbox.books


def _connect_to(database):
    connection.close()
    connection.close_pool()
    connection.settings_dict["NAME"] = database
