"""What the commands about one member of staff share."""

from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError

from backoffice.actions.base import ACTIONS
from backoffice.models import StaffAction
from outbox.db import units


class StaffCommand(BaseCommand):
    """Takes one of the back-office's actions as the operator, who may do so to a superuser too."""

    requires_system_checks = ()
    action: str

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, username: str, **options: Any) -> str:
        alike = list(User.objects.filter(username__iexact=username.strip()))
        found = [user for user in alike if user.username == username] or alike
        if len(found) != 1:
            raise CommandError(f"There is no member of staff named {username!r}.")
        action, user_id = ACTIONS[self.action], str(found[0].pk)
        with units.begin("operator") as unit:
            done = action.perform(unit, action.lock(unit, found[0]), {})
            record = {"name": self.action, "target": user_id, "subject": user_id}
            unit.add(
                StaffAction(**record, summary=done.summary, actor=unit.actor, created_at=unit.now)
            )
        return done.summary
