"""A task for each webhook, through a Redis that writes nothing to disk."""

import os
import sys

from celery import Celery

from benchmarks.peers import shop

shop.set_up()

from benchmarks.peers.shop import steps

app = Celery("shop", broker=os.environ["BROKER_URL"])
app.conf.update(task_ignore_result=True, task_acks_late=True, worker_prefetch_multiplier=128)
notify = app.task(name="notify", autoretry_for=(OSError,), retry_backoff=True)(steps.notify)


def main(command: str, number: int) -> None:
    if command == "work":
        pool = "solo" if number == 1 else "threads"
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        name = f"--hostname={os.getpid()}@bench"
        app.worker_main(["worker", f"--pool={pool}", f"--concurrency={number}", name, *quiet])
    else:
        with app.producer_or_acquire() as producer:
            for payment_id in range(number):
                notify.apply_async([payment_id], producer=producer)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
