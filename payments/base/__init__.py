"""Money, ids and the encrypted field."""
