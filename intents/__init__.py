"""Intents: transfers, invoices and payouts, with their fees."""
