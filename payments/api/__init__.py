"""What every viewset shares: authentication, idempotency, errors and paging."""
