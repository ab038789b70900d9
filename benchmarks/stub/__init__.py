"""A provider and a webhook receiver in one process, which do little but count."""
