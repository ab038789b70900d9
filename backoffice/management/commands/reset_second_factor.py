from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError

from backoffice import second_factor
from backoffice.models import StaffAction
from outbox.db import units


class Command(BaseCommand):
    help = "Forgets a member of staff's authenticator. They enrol again at their next login."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, username: str, **options: Any) -> str:
        alike = list(User.objects.filter(username__iexact=username.strip()))
        found = [user for user in alike if user.username == username] or alike
        if len(found) != 1:
            raise CommandError(f"There is no member of staff named {username!r}.")
        (user,) = found
        with units.begin("operator") as unit:
            if not second_factor.reset(user.pk):
                return f"{user.username} has no second factor yet."
            unit.add(
                StaffAction(
                    name="reset-second-factor",
                    target=str(user.pk),
                    subject=str(user.pk),
                    summary=f"Reset the second factor of {user.username}.",
                    actor=unit.actor,
                    created_at=unit.now,
                )
            )
        return f"{user.username} will enrol a new second factor at their next login."
