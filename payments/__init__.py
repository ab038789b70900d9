"""Payments, one subject a package. Each imports only the ones below it."""
