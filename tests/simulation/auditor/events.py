"""The record is whole: what the merchant was told is consistent, complete and its own."""

import json
from collections import Counter, defaultdict

from tests.simulation.auditor.evidence import ENDED, PAID
from tests.simulation.auditor.wallets import FINAL

# Each of these is announced exactly once, if and only if its object ends in such a status.
_ENDINGS = {
    "session.completed": PAID,
    "session.failed": ("FAILED",),
    "session.expired": ("EXPIRED",),
    "session.canceled": ("CANCELED",),
    "intent.settled": ("SETTLED",),
    "intent.failed": ("FAILED",),
    "intent.expired": ("EXPIRED",),
    "intent.canceled": ("CANCELED",),
}


def check(evidence):
    objects = (*evidence.sessions, *evidence.refunds, *evidence.disputes, *evidence.intents)
    final = {it["id"]: it for it in (*objects, *evidence.gift_cards)}
    yield from _deliveries(evidence)
    yield from _announcements(evidence, final)
    yield from _versions(evidence, final | _announced_captures(evidence))
    yield from _copies(evidence, objects)
    yield from _captures(evidence)


def _announced_captures(evidence):
    """Only a capture's one event has its version."""
    events = [event for event in evidence.feed if event["type"].startswith("capture.")]
    return {event["data"]["id"]: event["data"] for event in events}


def _captures(evidence):
    """Each manual capture is announced once, and those that succeeded are what was paid."""
    told = defaultdict(list)
    for event in evidence.feed:
        if event["type"].startswith("capture."):
            capture = event["data"]
            told[capture["session"]].append((capture["id"], capture["amount"], capture["status"]))
    for session in evidence.sessions:
        shown = [(it["id"], it["amount"], it["status"]) for it in session["captures"]]
        # One that the session took by itself shares its id's suffix, and has no event.
        if told[session["id"]] != [it for it in shown if it[0][4:] != session["id"][4:]]:
            yield f"{session['id']} has the captures {shown}, which its events do not tell"
        paid = sum(amount for _, amount, status in shown if status == "SUCCEEDED")
        if paid != (session["amount_captured"] if session["status"] in PAID else 0):
            yield f"{session['id']} is {session['status']}, with captures of {paid}"


def _deliveries(evidence):
    feed = {event["id"]: event for event in evidence.feed}
    delivered = [json.loads(body) for body in dict.fromkeys(evidence.deliveries)]
    times = Counter(event["id"] for event in delivered)
    for event in delivered:
        if feed.get(event["id"]) != event or times[event["id"]] > 1:
            yield f"{event['id']} was delivered, but the feed has no such event"
    for event_id in feed:
        if event_id not in times and event_id not in evidence.discarded:
            yield f"{event_id} was never delivered"


def _announcements(evidence, final):
    times = Counter((event["data"]["id"], event["type"]) for event in evidence.feed)
    for object_id, obj in final.items():
        for type_, statuses in _ENDINGS.items():
            due = type_[:3] == object_id[:3] and obj["status"] in statuses
            if times[object_id, type_] != due:
                yield f"{object_id} is {obj['status']}, with {times[object_id, type_]} of {type_}"
    for refund in evidence.refunds:
        failed = sum(part["status"] == "FAILED" for part in refund["parts"])
        succeeded = times[refund["id"], "refund.succeeded"]
        if times[refund["id"], "refund.failed"] != failed or not (not failed) <= succeeded <= 1:
            yield f"{refund['id']} is {refund['status']}, which its events do not tell"
    for intent in evidence.intents:
        if times[intent["id"], "intent.returned"] != bool(intent["returned_at"]):
            yield f"{intent['id']} and its events disagree on whether it was returned"
        refunds = sum(it["original"] == intent["id"] for it in evidence.intents)
        if times[intent["id"], "intent.refunded"] != refunds:
            yield f"{intent['id']} has {refunds} refunds, which its events do not tell"
    newest = {}
    for event in evidence.feed:
        obj = event["data"]
        if obj["version"] <= newest.get(obj["id"], 0):
            yield f"{event['id']} is out of order in the feed"
        newest[obj["id"]] = obj["version"]


def _as_stored(obj):
    """A gift card expires with time alone, and can come back."""
    expired = obj["id"].startswith("gft_") and obj["status"] == "EXPIRED"
    return obj | {"status": "ACTIVE"} if expired else obj


def _copies(evidence, objects):
    """A merchant keeps the copy with the highest version, so one version must not differ."""
    first, wanted = {}, {it["id"] for it in objects if it.get("session") not in evidence.erased}
    for obj in (*evidence.told, *objects):
        if obj["id"] in wanted and obj["id"] not in evidence.erased:
            shown = dict(_fields(obj))
            other = first.setdefault((obj["id"], obj["version"]), shown)
            if names := sorted({name[-1] for name, _ in shown.items() ^ other.items()}):
                yield f"Version {obj['version']} of {obj['id']} changed in {names}"


def _fields(value, path=()):
    """Each value with its path, but for the secrets that only some answers show."""
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else enumerate(value):
            if name not in ("saved_token", "code"):
                yield from _fields(each, (*path, name))
    else:
        yield path, value


def _versions(evidence, final):
    statuses = defaultdict(set)
    for obj in map(_as_stored, (*evidence.told, *final.values())):
        last = final.get(obj["id"]) and _as_stored(final[obj["id"]])
        if last is None:
            yield f"{obj['id']} was shown to the merchant, but is not among its own"
            continue
        statuses[obj["id"], obj["version"]].add(obj["status"])
        unpaid = obj["status"] in PAID and last["status"] not in PAID
        revived = obj["status"] in ENDED + FINAL and last["status"] != obj["status"]
        if unpaid or revived or obj["version"] > last["version"]:
            yield f"{obj['id']} was shown as {obj['status']}, and ended {last['status']}"
    for (object_id, version), seen in statuses.items():
        if len(seen) > 1:
            yield f"Version {version} of {object_id} was shown as each of {sorted(seen)}"
