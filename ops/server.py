"""The production web server: Granian, with a fixed number of threads in each process."""

import multiprocessing
import os
import signal
import socket
import threading
from importlib import import_module
from wsgiref.types import WSGIApplication

import structlog
from django.conf import settings
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

from ops.errors import CannotRun
from outbox import memory

log = structlog.get_logger(__name__)

# Longer than the longest `Prefer: wait`, so that stopping cuts no answer short.
GRACE_SECONDS = 35


def serve(host: str, port: int, workers: int) -> None:
    """Serve until SIGTERM or SIGINT, and then finish the requests that were started."""
    host, port = claim(host, port)
    log.info("serving", host=host, port=port, workers=workers, threads=settings.WEB_THREADS)
    Granian(
        "config.wsgi",
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        workers=workers,
        blocking_threads=settings.WEB_THREADS,
        backpressure=1024,  # Open connections in each process, idle ones included.
        respawn_failed_workers=True,
        workers_kill_timeout=GRACE_SECONDS,
        log_level=LogLevels.error,
        log_dictconfig={"loggers": {"_granian": {"handlers": [], "propagate": True}}},
    ).serve(target_loader=_load)


def claim(host: str, port: int) -> tuple[str, int]:
    """The numeric address, if it is free. Granian itself would share a port with another server."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        with socket.create_server(address, family=family) as probe:
            return probe.getsockname()[:2]  # type: ignore[no-any-return]
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise CannotRun(f"Cannot listen on {host}:{port}: {reason}.") from None


def _load(module: str) -> WSGIApplication:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    application: WSGIApplication = import_module(module).application
    import_module(settings.ROOT_URLCONF)  # Or the first request would pay for it.
    import_module("ops.metrics.reporting").start()  # It needs the models loaded.
    memory.settle()
    return application


def _stop_with_parent() -> None:
    """A worker whose parent was killed would otherwise hold the port for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
