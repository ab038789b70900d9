"""For migrations that need a table's exclusive lock, if only for a moment."""

import time
from typing import Any

import structlog
from django.db import OperationalError, migrations, transaction

from outbox.db import outages

log = structlog.get_logger(__name__)


class OnlineMigration(migrations.Migration):
    """Tries again rather than wait for a lock, since every payment would queue behind the wait.

    It runs in one transaction, so its operations must be quick: no table rewrite and no index.
    """

    def apply(self, project_state: Any, schema_editor: Any, collect_sql: bool = False) -> Any:
        schema_editor.execute("SET LOCAL lock_timeout = '100ms'")
        deferred = list(schema_editor.deferred_sql)
        attempts = 0
        while True:
            try:
                with transaction.atomic():  # Rolling back to this savepoint frees the locks.
                    return super().apply(project_state.clone(), schema_editor, collect_sql)
            except OperationalError as error:
                if not outages.is_lock_timeout(error):
                    raise
            if (attempts := attempts + 1) % 20 == 0:
                log.warning("waiting for a table that is in use", migration=str(self))
            schema_editor.deferred_sql[:] = deferred
            time.sleep(0.5)
