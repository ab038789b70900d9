"""One of the runner's processes. Django is imported only once its database is known."""

import gc
import os
import signal
from itertools import count

_played = count(1)


def prepare(settings, databases):
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The runner stops us, and then the database.
    # None of the caller's settings may reach a real service, or change what a seed does.
    os.environ.clear()
    os.environ.update(settings, DATABASE_URL=databases.get())

    import django
    from django.core.management import call_command

    django.setup()
    call_command("migrate", verbosity=0)
    gc.freeze()  # Or every collection walks all of Django again.
    gc.disable()  # It runs between episodes.


def play(seed, *, harsh, with_journal):
    from django.db import connection

    from tests.simulation import episode

    outcome = episode.play(seed, harsh=harsh)
    gc.collect()
    if next(_played) % 5 == 0:
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")
    if not with_journal:
        outcome.journal = []
    return outcome
