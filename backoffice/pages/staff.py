"""The staff, and the record of what they did."""

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, QuerySet

from backoffice import filters, show, subjects
from backoffice.models import SecondFactor, StaffAction
from backoffice.records import STAFF_COLUMNS, Records
from backoffice.roles import Right


def _roles(user: User) -> str:
    names = ["superuser"] if user.is_superuser else sorted(g.name for g in user.groups.all())
    return ", ".join(names).capitalize() or "None"


class Staff(Records):
    shows, title, icon = User, "Staff", "group"
    right, newest_by, filters = Right.STAFF, "pk", filters.Filters
    columns = {
        "Name": lambda u: show.link(User, u.pk, u.username),
        "Status": lambda u: show.badge("ACTIVE" if u.is_active else "DISABLED"),
        "Roles": _roles,
        "Second factor": lambda u: "Enrolled" if u.enrolled else "Not enrolled",
        "Last login": lambda u: show.time(u.last_login),
    }

    def rows(self) -> QuerySet[User]:
        enrolled = Exists(SecondFactor.objects.filter(user=OuterRef("pk")))
        return User.objects.annotate(enrolled=enrolled).prefetch_related("groups")


class StaffActions(Records):
    shows, title, icon = StaffAction, "Staff actions", "history"
    filters = filters.ByDay
    columns = {
        **STAFF_COLUMNS,
        "About": lambda done: subjects.link(done.subject) if subjects.url(done.subject) else "",
    }
