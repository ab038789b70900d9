"""Best-effort publishing to Redis. Needs the `redis` extra.

Callers only append to a bounded queue. One thread does all the waiting, so a Redis that is down or
hung costs messages, and never time.
"""

import atexit
import os
import queue
import threading
from functools import cache

import redis
import structlog
from redis.backoff import NoBackoff
from redis.retry import Retry

log = structlog.get_logger(__name__)

# These messages refresh screens: one that has waited longer is of no use to anyone.
TIMEOUT_SECONDS = 1.0
MAX_WAITING = 10_000


class Publisher:
    _thread: threading.Thread | None

    def __init__(self, url: str) -> None:
        self._redis = redis.Redis.from_url(
            url,
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
        )
        self._reset()
        os.register_at_fork(after_in_child=self._reset)  # Threads do not survive a fork.
        atexit.register(self.close)

    def publish(self, channel: str, message: bytes) -> None:
        with self._starting:
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="redis", daemon=True)
                self._thread.start()
        if self._waiting.qsize() < MAX_WAITING:
            self._waiting.put((channel, message))

    def close(self) -> None:
        """Give what is waiting a moment to leave, so that a short command's messages do too."""
        if self._thread:
            self._waiting.put(None)
            self._thread.join(TIMEOUT_SECONDS)
            self._thread = None

    def _run(self) -> None:
        failing = False
        while True:
            batch = [self._waiting.get()]
            batch += [self._waiting.get() for _ in range(self._waiting.qsize())]
            pipeline = self._redis.pipeline(transaction=False)
            for channel, message in filter(None, batch):
                pipeline.publish(channel, message)
            try:
                pipeline.execute()
                failing = False
            except (redis.RedisError, OSError) as error:
                if not failing:  # Once per outage.
                    log.warning("redis_messages_dropped", error=str(error))
                failing = True
            if None in batch:
                return

    def _reset(self) -> None:
        self._waiting: queue.SimpleQueue[tuple[str, bytes] | None] = queue.SimpleQueue()
        self._starting = threading.Lock()
        self._thread = None


publisher = cache(Publisher)
