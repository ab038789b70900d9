"""The unit of work, and the batched reads and writes under it."""
