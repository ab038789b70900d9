"""Payment sessions, their legs and their refunds."""
