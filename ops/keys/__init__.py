"""The encryption keys: whether they fit the database, and moving it to the newest."""
