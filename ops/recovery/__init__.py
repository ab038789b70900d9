"""Brings a restored database level with its providers, before anything is sent.

A backup knows nothing of what happened after it, but a leg's and a payout's keys can be worked out
from their ids. So recovery asks the providers about every step that a payment could have taken, and
walks it through those that they performed, with the same operations and handlers as ever.
"""
