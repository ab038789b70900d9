"""A durable workflow of four steps, started from a DBOS queue."""

import os
import signal
import sys

from dbos import DBOS

from benchmarks.peers import messages, shop

shop.set_up()

from benchmarks.peers.shop import steps

_run = DBOS.step(retries_allowed=True)(steps.run)
_notify = DBOS.step(retries_allowed=True)(steps.notify)


@DBOS.workflow()
def pay(payment_id: int) -> None:
    for name in messages.STEPS:
        _run(name, payment_id)
    _notify(payment_id)


def main(command: str, number: int) -> None:
    url = "postgresql://{user}@/{dbname}?host={host}".format(**shop.DATABASE)
    config = {"name": "shop", "system_database_url": url, "log_level": "WARNING"}
    DBOS(config=config | {"executor_id": str(os.getpid()), "application_version": "1"})
    if command != "work":
        DBOS.listen_queues([])
    DBOS.launch()
    # A freed place waits for the next poll, so the usual second between polls would starve it.
    DBOS.register_queue("payments", worker_concurrency=number, polling_interval_sec=0.05)
    if command == "work":
        signal.pause()
    shop.create_tables()
    for payment_id in steps.create_payments(number):
        DBOS.enqueue_workflow("payments", pay, payment_id)
    DBOS.destroy()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
