"""Checks the promises against the database.

The checks are written in SQL, apart from the code that they judge, and each reads its tables once.
"""
