"""History rows and the event log."""
