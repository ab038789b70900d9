import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlsplit

from tests.checkout.shopper import Shopper
from tests.support.commands import environment
from tests.support.driving import drain, drain_with_retries
from tests.support.loopback import new_client


def test_the_example_shop_ships_a_paid_order_once(
    shop, sandbox, live_url, receiver, tmp_path, clock, request
):
    endpoint = shop.post("/v1/webhook-endpoints", {"url": receiver.url})
    settings = {
        "PAYKEEL_URL": live_url,
        "PAYKEEL_API_KEY": shop.api_key,
        "PAYKEEL_WEBHOOK_SECRET": endpoint["secret"],
        "no_proxy": "127.0.0.1",
    }
    command = [sys.executable, "examples/shop/shop.py", "--port=0", f"--database={tmp_path}/db"]
    example = subprocess.Popen(command, env=environment(settings), stdout=subprocess.PIPE)
    request.addfinalizer(lambda: (example.kill(), example.communicate()))
    url = example.stdout.readline().decode().split()[-1]
    endpoint_path = f"/v1/webhook-endpoints/{endpoint['id']}"
    shop.ok("PATCH", endpoint_path, {"url": f"{url}/hooks"})

    with new_client() as web, closing(sqlite3.connect(tmp_path / "db")) as db:
        form = {"order": re.search(r'value="(\w+)"', web.get(url).text)[1]}
        (canceled,) = {web.post(f"{url}/orders", form).url for _ in range(2)}
        Shopper({"checkout_url": canceled}).press("cancel")
        (checkout_url,) = {web.post(f"{url}/orders", form).url for _ in range(2)}
        assert checkout_url != canceled
        session_id = urlsplit(checkout_url).path.split("/")[2]
        forged = {"id": "evt_1", "type": "session.completed", "data": {"id": session_id}}
        assert web.post(f"{url}/hooks", json=forged).status_code == 400

        # The first delivery fails halfway, after the event's id has been noted.
        db.execute("ALTER TABLE shipments RENAME TO broken")
        shopper = Shopper({"checkout_url": checkout_url})
        shopper.add("gift_3000")
        thanks = shopper.pay(sandbox).link("return")
        db.execute("ALTER TABLE broken RENAME TO shipments")
        assert "not received your payment" in web.get(thanks).text
        drain_with_retries(clock)
        assert "on its way" in web.get(thanks).text

        (completed,) = [e for e in shop.events() if e["type"] == "session.completed"]
        shop.post(f"{endpoint_path}/redeliver", {"event": completed["id"]})
        drain()
        assert db.execute("SELECT * FROM shipments").fetchall() == [(form["order"],)]
    assert sandbox.books.taken() == 4500
