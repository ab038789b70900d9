"""Logs go to standard error: JSON lines, or plain text on a terminal.

Paykeel's lines and its libraries' share one format, and carry the ids bound in the context.
"""

import re
import sys

import structlog
from structlog.typing import EventDict

from config.settings import read

_level = read.choice("LOG_LEVEL", "info", "debug", "warning", "error").upper()
_format = read.choice("LOG_FORMAT", "auto", "json", "text")

# Where PostgreSQL quotes a row or a statement: from there to the end of that exception.
_QUOTED_VALUES = re.compile(
    r"^(DETAIL|CONTEXT|LINE \d+): .*?(?=\n\n(?:The above exception|During handling of)|\Z)",
    re.MULTILINE | re.DOTALL,
)


def _without_secrets(_: object, __: str, line: EventDict) -> EventDict:
    if "exception" in line:
        line["exception"] = _QUOTED_VALUES.sub(r"\1: (left out)", line["exception"])
    if hasattr(line.get("_record"), "request"):
        # Django ends its lines about a request with the path, which may hold a token.
        line["event"] = line["event"].partition(": /")[0]
    return line


_context: list[structlog.typing.Processor] = [
    structlog.contextvars.merge_contextvars,
    structlog.stdlib.add_log_level,
    structlog.stdlib.add_logger_name,
    structlog.processors.TimeStamper(fmt="iso"),
    # Before any renderer sees it: the richer ones print local variables, which hold secrets.
    structlog.processors.format_exc_info,
    _without_secrets,
]
_renderer = (
    structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    if _format == "text" or (_format == "auto" and sys.stderr.isatty())
    else structlog.processors.JSONRenderer()
)

structlog.configure(
    processors=[
        structlog.stdlib.filter_by_level,
        *_context,
        structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
    ],
    logger_factory=structlog.stdlib.LoggerFactory(),
    wrapper_class=structlog.stdlib.BoundLogger,
    cache_logger_on_first_use=True,
)

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "line": {
            "()": structlog.stdlib.ProcessorFormatter,
            "foreign_pre_chain": _context,
            "processor": _renderer,
        },
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": _level},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        # Each request has a line of ours already, without the path, which may hold a token.
        "django.request": {"level": "ERROR"},
        # Below this level, these print URLs and bodies.
        "psycopg": {"level": "WARNING"},
        "stripe": {"level": "WARNING"},
        "urllib3": {"level": "ERROR"},
    },
}
