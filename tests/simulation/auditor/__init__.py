"""Judges a finished episode from the outside. It imports nothing of the product.

It believes the providers' books, and holds against them what the merchant asked for, what the API
answered and what the receiver got.
"""

from tests.simulation.auditor import books, events, outside, sessions, wallets


def judge(evidence):
    """Every broken promise, as a sentence."""
    checks = (books, sessions, outside, wallets, events)
    return [*evidence.complaints, *(breach for it in checks for breach in it.check(evidence))]
