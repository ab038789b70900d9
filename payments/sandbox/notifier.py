"""Tells the caller that an operation has changed. Once, since a notification is only a hint."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait

import requests

from payments.sandbox.records import Operation

TIMEOUT_SECONDS = 5

logger = logging.getLogger(__name__)


class Notifier:
    def __init__(self, secret: str, *, enabled: bool) -> None:
        self.enabled = enabled
        self._headers = {"Authorization": f"Bearer {secret}"}
        self._pool = ThreadPoolExecutor(4, thread_name_prefix="sandbox-notify")
        self._unsent: set[Future[None]] = set()
        self._lock = threading.Lock()

    def notify(self, operation: Operation) -> None:
        with self._lock:
            if self.enabled and operation.order.notify_url and not operation.silent:
                future = self._pool.submit(self._post, operation.order.notify_url, operation.key)
                self._unsent.add(future)
                future.add_done_callback(self._unsent.discard)

    def flush(self) -> None:
        """Wait until the notifications so far have been answered, or have failed."""
        wait(self._unsent.copy())

    def stop(self) -> None:
        with self._lock:
            self.enabled = False
        self._pool.shutdown(cancel_futures=True)

    def _post(self, url: str, key: str) -> None:
        try:
            with requests.Session() as http:
                http.trust_env = False
                http.post(
                    url,
                    json={"key": key},
                    headers=self._headers,
                    timeout=TIMEOUT_SECONDS,
                    allow_redirects=False,
                ).raise_for_status()
        except requests.RequestException as error:
            logger.warning("The sandbox could not notify about %r: %s", key, type(error).__name__)
