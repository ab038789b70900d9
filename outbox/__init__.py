"""Durable work that runs after the transaction that asked for it."""
