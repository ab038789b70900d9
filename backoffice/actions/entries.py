"""What the actions on outbox entries share."""

from backoffice import subjects
from backoffice.actions.base import Action
from outbox.models import Entry


class OnEntry(Action[Entry]):
    """It is shown on the page of the payment that the entry is about, and leads back there."""

    model = Entry

    def subject(self, target: Entry) -> str:
        return target.subject

    def back(self, target: Entry) -> str:
        return subjects.url(target.subject) or super().back(target)
