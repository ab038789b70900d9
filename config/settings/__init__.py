"""Paykeel's settings, by subject. docs/settings.md lists the ones that an operator can change."""

import django_stubs_ext

from config.settings.apps import *
from config.settings.backoffice import *
from config.settings.database import *
from config.settings.keys import *
from config.settings.logs import *
from config.settings.web import *
from config.settings.work import *

# Lets annotated code subscript Django's classes, as in `ModelAdmin[Session]`.
django_stubs_ext.monkeypatch()
