"""A private PostgreSQL server for the demo and the tests, run from the machine's own programs."""
