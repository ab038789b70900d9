"""Runs the entries that are due: claim, call, record."""
