from unittest.mock import Mock

import pytest
from django.db import OperationalError

from config import cli


@pytest.mark.parametrize("command", sorted(cli.LOOPS))
def test_a_loop_outlasts_a_database_that_goes_down_while_it_starts(command, monkeypatch):
    monkeypatch.setattr(cli.database, "require_reachable", Mock())
    monkeypatch.setattr(cli.database, "require_migrated", Mock(side_effect=OperationalError))
    cli._check_database(command, [])
    with pytest.raises(OperationalError):
        cli._check_database(command, ["--once"])
