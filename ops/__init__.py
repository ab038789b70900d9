"""What operators run: serve, audit, reconcile, recover, purge, keys and metrics."""
