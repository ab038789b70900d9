"""The production web server: Uvicorn, in front of `config.web.gateway`."""

import multiprocessing
import os
import resource
import signal
import socket
import threading
from importlib import import_module
from typing import Any

import structlog
import uvicorn
from django.conf import settings

from ops.errors import CannotRun
from ops.server import connections, heap
from outbox import loop

log = structlog.get_logger(__name__)

# Longer than the longest `Prefer: wait`, so that stopping cuts no answer short.
GRACE_SECONDS = 35
# Connections that open together can all reach one process. A client then connects again, and is
# accepted by whichever is free.
CONNECTION_SECONDS = 30


def serve(host: str, port: int, workers: int) -> None:
    """Serve until SIGTERM or SIGINT, and then finish the requests that were started."""
    host, port = claim(host, port)
    log.info("serving", host=host, port=port, workers=workers, threads=settings.WEB_THREADS)
    # Uvicorn raises the signal again once it has stopped, which would make the exit a failure.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    uvicorn.run(
        f"{__name__}:load",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        http=connections.Connection,
        loop="uvloop",
        ws="none",
        lifespan="off",
        proxy_headers=False,  # The application decides whom to believe, by TRUSTED_PROXIES.
        server_header=False,
        timeout_keep_alive=10**6,  # `Connection` has deadlines of its own.
        limit_connection_max_age=CONNECTION_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
        timeout_worker_healthcheck=GRACE_SECONDS,  # A busy machine is slow to start a process.
        access_log=False,
        log_config=None,
        log_level="error",
    )


def claim(host: str, port: int) -> tuple[str, int]:
    """The numeric address, or a plain error if it is not free."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        # It must not listen, or a check that connects would take the server for ready.
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if family == socket.AF_INET6:
                probe.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            probe.bind(address)
            return probe.getsockname()[:2]  # type: ignore[no-any-return]
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise CannotRun(f"Cannot listen on {host}:{port}: {reason}.") from None


def load() -> Any:
    """Prepares one of the server's processes, and returns its ASGI application."""
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    heap.configure()
    _allow_open_files(2 * connections.MAX_CONNECTIONS)
    import_module("config.wsgi")  # It sets Django up, which all that follows needs.
    gateway = import_module("config.web.gateway")
    gateway.expire_queued()
    import_module(settings.ROOT_URLCONF)  # Or the first request would pay for it.
    import_module("ops.metrics.reporting").start()
    loop.tune_garbage_collector()
    loop.tune_scheduling()
    return gateway.application


def _allow_open_files(wanted: int) -> None:
    """The usual soft limit of 1,024 is below the number of connections that are allowed."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < wanted else wanted, hard))


def _stop_with_parent() -> None:
    """A worker whose parent was killed would otherwise hold the port for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
