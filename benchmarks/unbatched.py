"""Paykeel's command line, with a worker that records each answer in a transaction of its own."""

from typing import Any
from unittest import mock

import django

from config import cli

if __name__ == "__main__":
    set_up = django.setup

    def set_up_and_switch(*args: Any, **kwargs: Any) -> None:
        set_up(*args, **kwargs)
        from outbox.worker import recording

        record = recording.record

        def one_by_one(reports: list[Any], **options: Any) -> list[Any]:
            return [locked for report in reports for locked in record([report], **options)]

        recording.record = one_by_one

    # The worker can be imported only once the command line has chosen its settings.
    with mock.patch.object(django, "setup", set_up_and_switch):
        cli.main()
