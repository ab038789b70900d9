import os
import socket

import pytest
from django.db import OperationalError, connection

from outbox import rows
from payments.merchants.models import Merchant


@pytest.mark.parametrize(
    "query", [lambda: rows.select(Merchant, id="x"), lambda: Merchant.objects.exists()]
)
def test_a_statement_that_cannot_be_written_is_an_outage_and_not_a_bug(transactional_db, query):
    connection.ensure_connection()
    with socket.socket(fileno=os.dup(connection.connection.fileno())) as ours:
        ours.shutdown(socket.SHUT_WR)
    with pytest.raises(OperationalError):
        query()
