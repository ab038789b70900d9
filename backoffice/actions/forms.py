"""The form of a staff action: its fields, a reason, and the errors of the operation behind it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict
from rest_framework.exceptions import ValidationError

from backoffice.actions.base import Values
from outbox.dead_letters import NotApplicable
from payments.api import problems
from payments.base.errors import Refusal

REFUSALS = (NotApplicable, Refusal, ValidationError)


class EditConflict(Exception):
    """Fields that this form changes were also changed by someone else since it was opened."""


class ActionForm(forms.Form):
    """`opened_with` has each field's initial value when the form was first shown."""

    def __init__(
        self,
        data: QueryDict | None,
        fields: Mapping[str, forms.Field],
        opened_with: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(data, label_suffix="")
        reason = forms.CharField(max_length=500, help_text="It is kept on record, with your name.")
        self.fields = {**fields, "reason": reason}
        self.opened_with = {name: _initial(f) for name, f in fields.items()} | {
            **(opened_with or {})
        }

    @property
    def values(self) -> Values:
        if self.is_bound:
            return self.cleaned_data
        return {name: field.initial for name, field in self.fields.items()}

    def merged_with(self, current: Mapping[str, forms.Field]) -> Values:
        """The values to save, given the fields as they would be shown now.

        A field that its author left alone takes the record's current value, so saving one field
        never undoes someone else's change to another.
        """
        values = dict(self.cleaned_data)
        for name, field in current.items():
            before, now, typed = self.opened_with.get(name), _initial(field), self[name].data
            if now == before:
                continue
            if not field.has_changed(before, typed):
                values[name] = field.to_python(now)
            elif field.has_changed(now, typed):
                self.opened_with[name] = now
                change = f"Someone changed this to “{_in_words(now)}” while you had it open."
                self.add_error(name, f"{change} Confirm again to replace that with yours.")
        if self.errors:
            raise EditConflict
        return values

    def add_refusal(self, refusal: Exception) -> None:
        """Puts each message beside its field, with the form's labels in place of API names."""
        for path, message in messages_of(refusal):
            name = path.partition(".")[0]
            self.add_error(name if name in self.fields else None, self._with_labels(message))

    def _with_labels(self, message: str) -> str:
        def label(word: re.Match[str]) -> str:
            return f"“{self[word[0]].label}”" if word[0] in self.fields else word[0]

        return re.sub(r"\b[a-z]+(_[a-z]+)+\b", label, message)


def messages_of(refusal: Exception) -> list[tuple[str, str]]:
    """Each of a refusal's messages, with the name of the field that it is about, if any."""
    if isinstance(refusal, ValidationError):
        return [(path, " ".join(said)) for path, said in problems.by_field(refusal).items()]
    return [(refusal.field if isinstance(refusal, Refusal) else "", str(refusal))]


def _initial(field: forms.Field) -> Any:
    """As it reads after a round trip through the page."""
    return json.loads(json.dumps(field.prepare_value(field.initial), default=str))


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (", ".join(value) if isinstance(value, list) else str(value or "")) or "none"
