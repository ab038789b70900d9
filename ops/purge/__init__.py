"""Deletes what is finished and past its retention.

Each step is a generator that deletes one batch in a short transaction, and yields how many rows
went. It can be stopped between any two.
"""
