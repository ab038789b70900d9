"""A merchant's webhook endpoint."""

import hmac
import json
from base64 import b64decode, b64encode


class Receiver:
    def __init__(self, on_event):
        self.secret = ""
        self.log = []  # The body of every delivery, repeats included.
        self.complaints = []
        self._on_event = on_event

    def receive(self, headers, body):
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        digest = hmac.digest(b64decode(self.secret.removeprefix("whsec_")), signed, "sha256")
        if f"v1,{b64encode(digest).decode()}" not in headers["webhook-signature"].split():
            self.complaints.append(f"{headers['webhook-id']} is not signed with the shop's secret")
        self.log.append(body)
        self._on_event(json.loads(body)["data"])
        return {}
