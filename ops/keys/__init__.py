"""The encryption keys: whether they open the database's secrets, and moving it to the newest."""
