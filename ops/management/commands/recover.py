from argparse import ArgumentParser, ArgumentTypeError
from datetime import timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ops import discovery, numbers
from ops.provider_side import Outcome
from ops.recovery import detection, runner
from outbox.db import units
from payments.base import ids
from payments.providers import lookups, restored
from payments.providers.recovery import ACTOR
from payments.sessions import recovery
from payments.sessions.models import Leg

_LOST = (
    "The backup ends at {:%Y-%m-%d %H:%M:%S} UTC. Sessions and intents that were made after that "
    "cannot be restored. Those that a provider's feed shows to have moved money are listed below."
)
_HELD = "The back-office lists them, as on hold or as discrepancies."
_LINES = {
    Outcome.QUEUED: "FOUND  {} A worker will record it.",
    Outcome.GAP: "NOTE  {} List by hand what it has done since the backup.",
    Outcome.NEEDS_A_PERSON: "CHECK  {}",
    Outcome.NOT_CHECKED: "CHECK  {}",
}
_NEXT = "Everything is paused until `recover --resume`."


class Command(BaseCommand):
    help = (
        "After restoring a backup, and before starting anything else: pause all work, and record "
        "what the providers did in the meantime. Sends no operation, and is safe to repeat."
    )
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--resume", action="store_true", help="End the pause, and do nothing else.")
        add(
            "--nothing-lost",
            action="store_true",
            help="Lift the hold on every payment, and do nothing else. For after a failover to a "
            "synchronous standby.",
        )
        add(
            "--hold-hours",
            type=_hours,
            default="72",
            metavar="N",
            help="Extra time for a session that went further in the lost time. Default: 72.",
        )
        add(
            "--debited",
            type=_debit,
            action="append",
            default=[],
            metavar="LEG=AMOUNT",
            help="What the provider took from a gift card, in minor units, where that was lost.",
        )
        numbers.add_rate_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        debited = dict(options["debited"])
        detection.check_again()
        if options["nothing_lost"]:
            if debited or options["resume"]:
                raise CommandError("Give --nothing-lost in a run of its own.")
            with units.begin(ACTOR) as unit:
                lifted = recovery.lift_holds(unit, restored.on_hold())
            self.stdout.write(f"Holds lifted: {lifted}.")
            return
        if options["resume"]:
            if debited:
                raise CommandError("Give --debited in a run of its own, before --resume.")
            self.stdout.write("Resumed." if runner.resume() else "Nothing was paused.")
            return
        for leg_id in debited:
            if not Leg.objects.filter(id=leg_id).exists():
                raise CommandError(f"There is no leg {leg_id}.")
        runner.pause()
        since, client, concerns = runner.last_change(), lookups.Client(options["rate"]), 0
        self.stdout.write(_LOST.format(since))
        for concern in runner.look_up_all(
            client,
            hold=options["hold_hours"],
            debited=debited,
            progress=lambda line: self.stderr.write(line, style_func=str),
        ):
            self.stdout.write(f"CHECK  {concern}")
            concerns += 1
        for outcome, text in runner.find_later_payments(client, since):
            if line := _LINES.get(outcome):
                self.stdout.write(line.format(text))
                concerns += line.startswith("CHECK")
        for notes in discovery.find("recovery", "notes"):
            for note in notes():
                self.stdout.write(f"NOTE  {note}")
        if concerns:
            raise CommandError(f"To check by hand: {concerns}. {_HELD} {_NEXT}")
        self.stdout.write(f"Every unfinished payment is level with its providers. {_NEXT}")


def _hours(text: str) -> timedelta:
    if not text.strip().isdecimal() or not 0 < int(text) <= 24 * 365:
        raise ArgumentTypeError("give a whole number of hours, from 1 to 8760")
    return timedelta(hours=int(text))


def _debit(text: str) -> tuple[str, int]:
    leg, _, amount = text.partition("=")
    try:
        if leg_id := ids.clean(leg):
            return leg_id, numbers.positive(amount)
    except ValueError:
        pass
    raise ArgumentTypeError("give a leg's id and whole minor units, as in leg_...=3000")
