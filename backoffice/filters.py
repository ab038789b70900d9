"""The filters above a list. Each one is served by an index."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import QuerySet
from django.forms.utils import flatatt
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from backoffice import show
from payments.merchants.models import Merchant


class Choice(forms.ChoiceField):
    """A drop-down whose values are accepted in any letter case."""

    def __init__(
        self,
        values: Iterable[str] = (),
        labels: Mapping[str, Any] | None = None,
        *,
        empty: str = "Any",
        **options: Any,
    ) -> None:
        choices = [(v, labels[v] if labels else show.words(v).capitalize()) for v in values]
        super().__init__(choices=[("", empty), *choices], required=False, **options)

    def to_python(self, value: Any) -> str:
        known = {str(key).lower(): str(key) for key, _ in self.choices}  # type: ignore[union-attr,misc]
        return known.get((value or "").strip().lower(), value) or ""


class Day(forms.DateField):
    widget = forms.DateInput({"type": "date"})
    default_validators = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(9000, 1, 1))]


class Hidden(forms.CharField):
    """A filter that only links set, such as one account's entries."""

    widget = forms.HiddenInput

    def __init__(self) -> None:
        super().__init__(required=False, max_length=128)


class LongSelect(forms.Select):
    """Django renders a template for each option, which is slow for a thousand."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        options = ((key, " selected" if key == value else "", text) for key, text in self.choices)
        return format_html(
            '<select name="{}"{}>{}</select>',
            name,
            flatatt(attrs or {}),
            format_html_join("", '<option value="{}"{}>{}</option>', options),
        )


class MerchantField(forms.ModelChoiceField):  # type: ignore[type-arg]
    widget = LongSelect

    def __init__(self, **options: Any) -> None:
        super().__init__(Merchant.objects.labelled().order_by("name", "id"), **options)

    def label_from_instance(self, obj: Any) -> str:
        return str(obj.label)


class Filters(forms.Form):
    """A field filters by the column of its name, or by the method `by_<name>` if there is one."""

    def apply(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        for name, value in self.cleaned_data.items():
            if value:
                method = getattr(self, f"by_{name}", None)
                rows = method(rows, value) if method else rows.filter(**{name: value})
        return rows


class ByMerchant(Filters):
    merchant = MerchantField(required=False, empty_label="Any")

    def by_merchant(self, rows: QuerySet[Any], merchant: Merchant) -> QuerySet[Any]:
        return rows.filter(merchant_id=merchant.id)


class ByDay(ByMerchant):
    """Days are the viewer's, and both ends are included."""

    since = Day(required=False, label="From")
    until = Day(required=False, label="To")

    def by_since(self, rows: QuerySet[Any], day: date) -> QuerySet[Any]:
        return rows.filter(created_at__gte=midnight(day))

    def by_until(self, rows: QuerySet[Any], day: date) -> QuerySet[Any]:
        return rows.filter(created_at__lt=midnight(day + timedelta(days=1)))


def midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time.min))
