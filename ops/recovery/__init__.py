"""After a restore or a failover, records what the providers did that the database has lost.

The rules are each app's, in its `recovery` module: `unfinished()` lists the ids of its payments,
and `catch_up(inquiry)` walks one through what it did in the lost time, if it is that app's.
"""
