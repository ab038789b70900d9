"""Settings for work on the code itself, which needs no database and no secret.

mypy, `makemigrations` and the translation commands use them. They cannot store anything.
"""

import os

from cryptography.fernet import Fernet

os.environ.update(
    DATABASE_URL="postgres:///offline",
    SECRET_KEY=os.urandom(32).hex(),
    ENCRYPTION_KEYS=Fernet.generate_key().decode(),
    PUBLIC_URL="http://localhost:8000",
)

from config.settings import *

DATABASES["default"] = {"ENGINE": "django.db.backends.dummy"}  # noqa: F405
