"""The shopper's pages.

Whoever holds the link is the shopper. There is no cookie for another site to ride on, so the forms
need no CSRF token, and everything that a page shows comes from the session and the address.
"""
