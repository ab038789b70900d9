"""A connection that notices when its server has frozen.

The kernel of a frozen server still acknowledges packets, so keepalives never fire, and the server
enforces no timeout of its own. A fixed limit on queries would stop `migrate` and `audit`. So after
a silence, a second connection asks whether the server still answers at all.
"""

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.errors import ConnectionTimeout

SILENCE_SECONDS = 4.0
PROBE_SECONDS = 4


class Connection(psycopg.Connection[Any]):
    taken_at = 0.0  # When it last left the pool.
    _time_limit: float | None = None

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        """psycopg waits for the server only here."""
        return super().wait(self._watched(gen), *args, **kwargs)

    @contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        """For a trivial statement. It fails after this much silence, with no second connection."""
        self._time_limit = seconds
        try:
            yield
        finally:
            self._time_limit = None

    @property
    def is_read_only(self) -> bool:
        """The server reports both settings by itself, so this costs no round trip."""
        names = (b"default_transaction_read_only", b"in_hot_standby")
        return any(self.pgconn.parameter_status(name) == b"on" for name in names)

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes this ten times a second, with nothing ready if the server is silent."""
        silent_since = 0.0
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    silent_since = 0.0
                elif not silent_since:
                    silent_since = time.monotonic()
                elif time.monotonic() - silent_since > (self._time_limit or SILENCE_SECONDS):
                    if self._time_limit or not self._server_answers():
                        self.pgconn.finish()
                        raise ConnectionTimeout("the server has stopped answering")
                    silent_since = 0.0
                wanted = exchange.send(ready)
        except StopIteration as finished:
            return finished.value

    def _server_answers(self) -> bool:
        same_server: dict[str, Any] = {
            **self.info.get_parameters(),
            "password": self.info.password,
            "target_session_attrs": "any",
            "connect_timeout": PROBE_SECONDS,
        }
        with suppress(psycopg.OperationalError):  # Even "too many clients" is an answer.
            try:
                probe = Connection.connect(**same_server, autocommit=True)
                with probe, probe.time_limit(PROBE_SECONDS):
                    probe.execute("SELECT 1")  # A pooler would accept the connection by itself.
            except ConnectionTimeout:
                return False
        return True
