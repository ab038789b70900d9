"""Sets the stage, plays the tour, and keeps serving."""

import json
import sys
import time
from contextlib import ExitStack

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from demo import home, shop
from demo.receiver import Receiver
from demo.scenes import SCENES
from demo.services import Services
from demo.stage import Stage, say
from payments.sandbox.books import Books
from payments.sandbox.server import Sandbox

WELCOME = """
Paykeel is running. Ctrl-C stops it, and the next run starts afresh, with a new API key.

  API docs      {url}/docs
  API key       {api_key}
  Back-office   {url}/admin/   user {user}, password {password}
  Sandbox       {sandbox}
  Log           {log}

Make a payment of your own:

  curl {url}/v1/sessions -H 'Content-Type: application/json' -H 'Prefer: wait=10' \\
    -H 'Authorization: Bearer {api_key}' -H "Idempotency-Key: $(date +%s)$RANDOM" \\
    -d '{payment}'
"""

PAYMENT = {
    "amount": 10000,
    "currency": "EUR",
    "submit": True,
    "legs": [
        # Well stocked, so that the line can be run again and again.
        {"type": "gift_card", "token": "gift_100000000", "amount": 3000},
        {"type": "card", "token": "card_ok"},
    ],
}


def run(running: ExitStack, *, port: int, stay: bool) -> None:
    """Whatever is started goes on `running`, which stops it in the reverse order."""
    say(f"Starting Paykeel from {home.folder()}")
    running.callback(connection.close_pool)  # type: ignore[attr-defined]
    call_command("migrate", verbosity=0, skip_checks=True)
    sandbox = running.enter_context(Sandbox(books=Books(late_seconds=10)))
    receiver = running.enter_context(Receiver())
    services = running.enter_context(Services(home.folder() / "demo.log"))

    services.start("serve", f"--bind=127.0.0.1:{port}", "--workers=1")
    stage = Stage(api_key=shop.open_for_business(sandbox), sandbox=sandbox, receiver=receiver)
    password = shop.hire_staff()
    connection.close()
    services.wait_for(stage.is_ready)
    shop.subscribe(stage)
    services.start("run_outbox")
    services.start("sweep_expired")

    for scene in SCENES:
        scene(stage)
    services.check()
    if not stay:
        say("\nThe tour went as it should.")
        return

    facts = {"url": settings.PUBLIC_URL, "api_key": stage.api_key, "sandbox": sandbox.url}
    staff = {"user": shop.STAFF, "password": password}
    say(WELCOME.format(**facts, **staff, log=services.log, payment=json.dumps(PAYMENT)))
    try:
        while True:
            services.check()
            time.sleep(1)
    except KeyboardInterrupt:
        sys.stderr.write("\nStopping.\n")
