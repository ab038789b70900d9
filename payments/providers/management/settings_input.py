import sys
from typing import Any

from payments.api import wire
from payments.base.errors import invalid


def read_settings() -> dict[str, Any]:
    """From standard input, which keeps secrets out of the shell's history."""
    if sys.stdin.isatty():
        sys.stderr.write("Type the driver's settings as JSON, and then Ctrl-D.\n")
    settings = wire.parse(sys.stdin.buffer.read())
    if not isinstance(settings, dict):
        raise invalid("settings", "The settings must be a JSON object.")
    return settings
