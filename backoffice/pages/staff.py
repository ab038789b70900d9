"""The staff, and the record of what they did."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet

from backoffice import filters, login, show, subjects
from backoffice.models import SecondFactor, StaffAction
from backoffice.records import STAFF_COLUMNS, Records
from backoffice.roles import Right
from payments.merchants.models import Merchant


def _roles(user: User) -> str:
    names = ["superuser"] if user.is_superuser else sorted(g.name for g in user.groups.all())
    return ", ".join(names).capitalize() or "None"


class Staff(Records):
    shows, title, icon = User, "Staff", "group"
    right, newest_by, filters = Right.STAFF, "pk", filters.Filters
    columns = {
        "Name": lambda u: show.link(User, u.pk, u.username),
        "Status": lambda u: show.badge(u.status),
        "Roles": _roles,
        "Second factor": lambda u: "Enrolled" if u.enrolled else "Not enrolled",
        "Last login": lambda u: show.time(u.last_login),
    }

    def prepare(self, objects: list[Any]) -> None:
        locked = login.locked(objects)
        for user in objects:
            user.status = "LOCKED" if user in locked else "ACTIVE"
            if not user.is_active:
                user.status = "DISABLED"

    def rows(self) -> QuerySet[User]:
        enrolled = Exists(SecondFactor.objects.filter(user=OuterRef("pk")))
        return User.objects.annotate(enrolled=enrolled).prefetch_related("groups")


class ActionFilters(filters.ByDay):
    def by_merchant(self, rows: QuerySet[StaffAction], merchant: Merchant) -> QuerySet[StaffAction]:
        # The first release named the merchant only as the subject, when it issued a key.
        return rows.filter(Q(merchant_id=merchant.id) | Q(subject=merchant.id))


class StaffActions(Records):
    shows, title, icon = StaffAction, "Staff actions", "history"
    filters = ActionFilters
    columns = {
        **STAFF_COLUMNS,
        "About": lambda done: subjects.link(done.subject) if subjects.url(done.subject) else "",
    }
