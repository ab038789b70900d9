"""`/metrics`. Every figure comes from the database, so any web process gives the same answer."""
