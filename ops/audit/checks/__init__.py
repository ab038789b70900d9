"""One module for each subject. The runner finds them all.

A module lists its `CHECKS`, and may list under `UNFINISHED` queries that each select lines of text
about work in progress.
"""
