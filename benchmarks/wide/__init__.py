"""What the wide scenarios share: a varied database, and ways to time all that reads it."""
