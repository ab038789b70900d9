"""`paykeel demo`: the whole system on one machine, and a tour of it."""
