"""A simulated provider over HTTP, with books of its own."""
