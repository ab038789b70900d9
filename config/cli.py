"""The command line behind `manage.py`, `./run` and the installed `paykeel`.

It chooses the settings that a command runs under, and turns the faults that an operator can mend
into one sentence each.
"""

import gc
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import django
from django.core.management import execute_from_command_line, get_commands
from django.db import OperationalError

from demo import home
from ops import database
from ops.errors import CannotRun
from outbox.db import outages

USAGE = """\
Usage: paykeel COMMAND [--help]        (in a checkout, ./run COMMAND)

  demo                 Start everything on a private database, and play a tour
  test                 Run the tests, in a checkout
  simulate             Play payments under seeded faults, with ./run in a checkout
  chaos                Play payments while killing real processes, with ./run in a checkout
  benchmark            Time Paykeel and its peers, with ./run in a checkout

  migrate              Create or update the tables
  serve                Serve the API, the admin and the checkout pages
  run_outbox           Call the providers and deliver webhooks
  sweep_expired        Expire what has passed its deadline
  run_sandbox          Run a simulated provider

  audit                Check the promises against the database
  reconcile            Compare operations with the providers' records
  purge                Delete finished work that is past its retention
  reencrypt            Move the stored secrets to the newest key
  recover              Catch up with the providers after restoring a backup

  create_merchant      Add a merchant, and print its API key
  create_api_key       Give a merchant another API key, with the scopes that it needs
  change_merchant      Change a merchant's name, time zone, logo or colour
  add_provider         Give a merchant an account with a provider
  change_provider      Replace some of a provider's settings
  default_provider     Choose the provider for requests that name none
  retire_provider      Stop new payments at a provider
  import_gift_cards    Bring in gift cards from a CSV or XLSX file
  import_settlement    Match a provider's report of its payouts, from such a file
  check_connector      Test a connector against the protocol
  createsuperuser      Add a member of staff
  reset_second_factor  Have a member of staff enrol an authenticator again
  unlock_login         Let a member of staff try their password or code again

`paykeel help --commands` lists every command.
"""

# These need no database and no secret.
OFFLINE = {
    "check_connector",
    "compilemessages",
    "help",
    "makemessages",
    "makemigrations",
    "run_sandbox",
    "spectacular",
    "version",
}
LOOPS = {"run_outbox", "sweep_expired"}


def main() -> None:
    command, *arguments = sys.argv[1:] or ["help"]
    try:
        if command in ("help", "--help", "-h") and not arguments:
            sys.stdout.write(USAGE)
        elif command == "test":
            _test(arguments)
        elif command in ("simulate", "chaos", "benchmark"):
            raise CannotRun(f"`{command}` is not installed: run `./run {command}` in a checkout.")
        elif command == "demo" or [command, *arguments] == ["help", "demo"]:
            from demo import launch

            launch.main(arguments if command == "demo" else ["--help"])
        else:
            _manage(command, arguments)
    except CannotRun as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _manage(command: str, arguments: list[str]) -> None:
    if command in OFFLINE or {"--help", "-h", "--version", "config.offline"} & set(sys.argv):
        os.environ["DJANGO_SETTINGS_MODULE"] = "config.offline"
        execute_from_command_line()
        return

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    if not os.environ.get("DATABASE_URL"):
        home.join()
    if command in LOOPS:
        # A loop has many threads and few connections, so a wait for one is no sign of an outage.
        os.environ.setdefault("DATABASE_POOL_SIZE", "3")
        os.environ.setdefault("DATABASE_WAIT_SECONDS", "10")
    gc.disable()  # Loading the code makes many objects and no garbage.
    django.setup()
    gc.freeze()
    gc.enable()
    _execute(command, arguments)


def _execute(command: str, arguments: list[str]) -> None:
    # These need Django to be set up.
    from ops.metrics import reporting
    from payments.base.encryption import WrongKey

    try:
        _check_database(command, arguments)
        with reporting.as_loop(command) if command in LOOPS else nullcontext():
            execute_from_command_line()
    except OperationalError as error:
        raise database.Unreachable(error) from None
    except WrongKey as error:
        raise CannotRun(str(error)) from None


def _check_database(command: str, arguments: list[str]) -> None:
    """Stop a command that cannot work. The server and the loops outlast an outage instead."""
    from ops.keys import verify_encryption_keys  # It needs Django to be set up.

    app = get_commands().get(command)
    if app in (None, "django.contrib.staticfiles") or command in ("check", "serve"):
        return
    try:
        database.require_reachable()
        if app != "django.core":
            database.require_migrated()
        if command == "run_outbox":
            verify_encryption_keys()
    except (database.Unreachable, *outages.ERRORS):  # It may go down between two of these.
        if command not in LOOPS or "--once" in arguments:
            raise


def _test(arguments: list[str]) -> None:
    checkout = Path(__file__).resolve().parent.parent
    if not (checkout / "tests" / "conftest.py").exists():
        raise CannotRun("The tests are not installed: run `./run test` in a checkout.")
    os.chdir(checkout)
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)  # The tests bring their own settings.
    parallel = ["--quiet", "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"]
    if arguments in ([], ["--all"]):  # A few chosen tests are quicker in one process.
        arguments = [*parallel, *arguments]
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *arguments])
