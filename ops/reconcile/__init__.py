"""Compares the operations on record with what their providers say now. It changes nothing."""
