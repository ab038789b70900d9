"""Accounts, transfers, limits and house gift cards."""
