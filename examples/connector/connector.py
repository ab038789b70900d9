"""A gift card connector for Paykeel, on Python's standard library and SQLite."""

import argparse
import hmac
import json
import os
import secrets
import sqlite3
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

SCHEMA = """
CREATE TABLE IF NOT EXISTS cards (
    token TEXT PRIMARY KEY, balance INTEGER NOT NULL CHECK (balance >= 0), currency TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS operations (
    key TEXT PRIMARY KEY, reference TEXT NOT NULL, status TEXT NOT NULL, code TEXT,
    amount INTEGER NOT NULL, currency TEXT NOT NULL,
    token TEXT, returnable INTEGER NOT NULL DEFAULT 0 CHECK (returnable >= 0)
);
"""
MAX_BODY_BYTES = 65_536


def perform(db, operation):
    """The key, the money and the outcome commit together, so no crash can part them."""
    key, amount = operation["key"], operation["amount"]
    if not isinstance(key, str) or type(amount) is not int or amount <= 0:
        raise ValueError
    if look_up(db, key)["status"] == "not_found":
        db.execute(
            "INSERT INTO operations (key, reference, status, amount, currency)"
            " VALUES (?, ?, 'succeeded', ?, ?)",
            (key, secrets.token_hex(8), amount, operation["currency"]),
        )
        act = {"debit": debit, "cancel": give_back, "refund": give_back}.get(operation["type"])
        if code := act(db, operation) if act else "not_supported":
            db.execute(
                "UPDATE operations SET status = 'declined', code = ? WHERE key = ?", (code, key)
            )
    return look_up(db, key)


def debit(db, operation):
    """Take the money, or return the reason to decline."""
    card = balance(db, operation)
    if card["status"] == "not_found":
        return "unknown_card"
    if card["currency"] != operation["currency"]:
        return "currency_mismatch"
    if card["amount"] < operation["amount"]:
        return "insufficient_funds"
    db.execute("UPDATE cards SET balance = balance - :amount WHERE token = :token", operation)
    db.execute(
        "UPDATE operations SET token = :token, returnable = :amount WHERE key = :key", operation
    )
    return None


def give_back(db, operation):
    """Put money back on the card that a debit took it from, or return the reason to decline."""
    original = db.execute(
        "UPDATE operations SET returnable = returnable - :amount"
        " WHERE key = :original_key AND returnable >= :amount RETURNING token",
        operation,
    ).fetchone()
    if original is None:
        return "amount_too_large"
    db.execute(
        "UPDATE cards SET balance = balance + ? WHERE token = ?",
        (operation["amount"], original["token"]),
    )
    return None


def look_up(db, key):
    query = "SELECT status, reference, code, amount, currency FROM operations WHERE key = ?"
    found = db.execute(query, (key,)).fetchone()
    return dict(found or {"status": "not_found"}, key=key)


def balance(db, request):
    query = "SELECT 'succeeded' status, balance amount, currency FROM cards WHERE token = ?"
    found = db.execute(query, (request["token"],)).fetchone()
    return dict(found or {"status": "not_found"}, key=request.get("key"))


@contextmanager
def transaction(path):
    """One at a time: a duplicate or a look-up waits for the operation that it races with."""
    with closing(sqlite3.connect(path, timeout=10)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN IMMEDIATE")
        yield db


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_GET(self):
        try:
            status, answer = self.route()
        except (KeyError, TypeError, ValueError, sqlite3.ProgrammingError):
            status, answer = 400, {"error": "malformed request"}
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.do_GET()

    def route(self):
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= MAX_BODY_BYTES:
            return 413, {"error": "too large"}
        body = self.rfile.read(length)
        given = self.headers.get("Authorization", "").encode()
        if not hmac.compare_digest(given, f"Bearer {self.server.secret}".encode()):
            return 401, {"error": "wrong secret"}
        with transaction(self.server.database) as db:
            match self.command, self.path.split("/", 2)[1:]:
                case "POST", ["operations"]:
                    return 200, perform(db, json.loads(body))
                case "GET", ["operations", key]:
                    return 200, look_up(db, unquote(key))
                case "POST", ["balance"]:
                    return 200, balance(db, json.loads(body))
        return 404, {"error": "no such route"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", default="cards.sqlite3")
    parser.add_argument("--port", type=int, default=8200)
    parser.add_argument("--issue", nargs=3, metavar=("TOKEN", "AMOUNT", "CURRENCY"))
    options = parser.parse_args()
    if not (secret := os.environ.get("CONNECTOR_SECRET")):
        parser.error("set CONNECTOR_SECRET")
    if options.issue and not options.issue[1].isdecimal():
        parser.error("AMOUNT must be a whole number of minor units")
    with closing(sqlite3.connect(options.database)) as db, db:
        db.executescript(SCHEMA)
        if options.issue:
            db.execute("INSERT OR IGNORE INTO cards VALUES (?, ?, upper(?))", options.issue)
    with ThreadingHTTPServer(("127.0.0.1", options.port), Handler) as server:
        server.secret, server.database = secret, options.database
        print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
