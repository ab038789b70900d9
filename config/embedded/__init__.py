"""A private PostgreSQL server for the demo and the tests, run from the machine's own programs."""

from config.embedded.programs import CannotStart
from config.embedded.server import Postgres

__all__ = ["CannotStart", "Postgres"]
