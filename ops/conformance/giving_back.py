"""Returns the money that a check moved, however the check ended."""

from collections.abc import Iterator
from contextlib import suppress

from ops.conformance.answers import Broken
from ops.conformance.connector import Connector, Sent


def give_back(connector: Connector) -> list[str]:
    """Undo what the journal holds and empty it. Returns what is left for a person to put right."""
    for sent in connector.journal:
        if sent.status in (None, "pending"):
            with suppress(Broken):
                sent.answer = connector.look_up(sent.body["key"])
    operations = list(_distinct(connector.journal))
    left = [problem for it in operations if (problem := _undo(connector, it, operations))]
    connector.journal.clear()
    return left


def _distinct(journal: list[Sent]) -> Iterator[Sent]:
    """Tries that share a key are one operation, unless the connector gave each a reference."""
    return iter({(it.body["key"], str(it.reference)): it for it in journal}.values())


def _undo(connector: Connector, sent: Sent, operations: list[Sent]) -> str | None:
    type, amount = sent.body["type"], sent.body["amount"]
    name = f"{sent.body['key']} ({amount} {sent.body['currency']} minor units)"
    if sent.status is None or (sent.status == "pending" and type not in ("authorize", "payout")):
        return f"{name} is still {sent.outcome}"
    if sent.status in ("declined", "not_found") or type not in ("debit", "authorize", "capture"):
        return None
    followers = [
        it
        for it in operations
        if it.body.get("original_key") == sent.body["key"]
        and it.body["original_reference"] == sent.reference
        and it.status not in ("declined", "not_found")  # One in doubt may yet succeed.
    ]
    owed = amount - sum(it.body["amount"] for it in followers)
    if type == "authorize":
        undo = None if followers else connector.following(sent, "release")
    elif owed < 0:
        return f"{name} was paid back {-owed} more than it took"
    else:
        way = "cancel" if type == "debit" and not followers else "refund"
        undo = connector.following(sent, way, owed) if owed else None
    try:
        if undo and (answer := connector.send(undo)).status != "succeeded":
            return f"{name}: its {undo['type']} was {answer.outcome}"
    except Broken as broken:
        return f"{name}: {broken}"
    return None
