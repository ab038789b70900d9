"""A small shop that sends shoppers to Paykeel's checkout, and fulfils orders from its webhooks."""

import argparse
import json
import os
import secrets
import sqlite3
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import requests
from standardwebhooks import Webhook, WebhookVerificationError

PRICE, CURRENCY = 4500, "EUR"
MAX_BODY_BYTES = 262_144
SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, session TEXT UNIQUE NOT NULL);
CREATE TABLE IF NOT EXISTS shipments (order_id TEXT NOT NULL REFERENCES orders);
CREATE TABLE IF NOT EXISTS seen_events (id TEXT PRIMARY KEY);
"""
PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>The teapot shop</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><h1>The teapot shop</h1>{}"""
OFFER = """<form method="post" action="/orders"><input type="hidden" name="order" value="{}">
<button>Buy a teapot for €45.00</button></form>"""
WAITING = '<meta http-equiv="refresh" content="2"><p>We have not received your payment yet.</p>'


def payment_for(order_id, earlier_id, shop_url):
    """The order's session, or a new one if that has ended unpaid and so can never be paid."""
    if earlier_id:
        earlier = paykeel("GET", f"/v1/sessions/{earlier_id}")
        if earlier["status"] not in ("ROLLING_BACK", "FAILED", "EXPIRED", "CANCELED"):
            return earlier
    terms = {
        "amount": PRICE,
        "currency": CURRENCY,
        "reference": order_id,
        "return_url": f"{shop_url}/thanks",
        "checkout": {"cancel_url": f"{shop_url}/"},
    }
    # Both halves of a double click send the same key, so they make one session.
    key = f"{order_id}-after-{earlier_id}" if earlier_id else order_id
    return paykeel("POST", "/v1/sessions", terms, {"Idempotency-Key": key})


def paykeel(method, path, body=None, headers=None):
    answer = requests.request(
        method,
        os.environ["PAYKEEL_URL"] + path,
        headers={"Authorization": f"Bearer {os.environ['PAYKEEL_API_KEY']}", **(headers or {})},
        json=body,
        timeout=10,
    )
    answer.raise_for_status()
    return answer.json()


def fulfil(db, event):
    """The event's id and the shipment commit together: a repeat ships nothing, and a crash
    forgets the id too, so that Paykeel's next try does the work."""
    is_new = db.execute("INSERT OR IGNORE INTO seen_events VALUES (?)", [event["id"]]).rowcount
    if is_new and event["type"] == "session.completed":
        db.execute(
            "INSERT INTO shipments SELECT id FROM orders WHERE session = ?", [event["data"]["id"]]
        )


@contextmanager
def transaction(path):
    with closing(sqlite3.connect(path, timeout=10)) as db, db:
        yield db


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/":
            self.answer(200, OFFER.format(secrets.token_hex(8)))
        elif url.path == "/thanks":
            self.thank(parse_qs(url.query).get("session", [""])[0])
        else:
            self.answer(404, "There is no such page.")

    def do_POST(self):
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            self.answer(413, "That request is too large.")
        elif act := {"/orders": self.order, "/hooks": self.hear}.get(self.path):
            act(self.rfile.read(int(length)))
        else:
            self.answer(404, "There is no such page.")

    def order(self, body):
        order_id = parse_qs(body.decode("latin-1")).get("order", [""])[0]
        if not (len(order_id) == 16 and order_id.isascii() and order_id.isalnum()):
            return self.answer(400, "That is not one of our order forms.")
        with transaction(self.server.database) as db:
            row = db.execute("SELECT session FROM orders WHERE id = ?", [order_id]).fetchone()
        try:
            session = payment_for(order_id, row and row[0], self.server.url)
        except requests.RequestException as error:
            self.log_error("Paykeel: %s", error)
            return self.answer(502, "We cannot take payments just now. Try again shortly.")
        with transaction(self.server.database) as db:
            db.execute("INSERT OR REPLACE INTO orders VALUES (?, ?)", [order_id, session["id"]])
        return self.answer(303, "", Location=session["checkout_url"])

    def hear(self, body):
        try:
            self.server.webhook.verify(body, dict(self.headers))
        except (WebhookVerificationError, ValueError):
            return self.answer(400, "That is not from Paykeel.")
        with transaction(self.server.database) as db:
            fulfil(db, json.loads(body))
        return self.answer(200, "")

    def thank(self, session_id):
        """Anyone can type this address, so it only reports what the webhooks have told us."""
        query = "SELECT 1 FROM shipments JOIN orders ON id = order_id WHERE session = ?"
        with transaction(self.server.database) as db:
            shipped = db.execute(query, [session_id]).fetchone()
        self.answer(200, "<p>Thank you. Your teapot is on its way.</p>" if shipped else WAITING)

    def answer(self, status, html, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "text/html; charset=utf-8", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(PAGE.format(html).encode())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8300)
    parser.add_argument("--database", default="shop.sqlite3")
    options = parser.parse_args()
    for name in ("PAYKEEL_URL", "PAYKEEL_API_KEY", "PAYKEEL_WEBHOOK_SECRET"):
        if not os.environ.get(name):
            parser.error(f"{name} is not set")
    with transaction(options.database) as db:
        db.executescript(SCHEMA)
    with ThreadingHTTPServer(("127.0.0.1", options.port), Handler) as server:
        server.url, server.database = f"http://127.0.0.1:{server.server_port}", options.database
        server.webhook = Webhook(os.environ["PAYKEEL_WEBHOOK_SECRET"])
        print(f"The shop is open at {server.url}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
