"""Managing staff. Nobody changes their own rights, or a superuser's, or makes a superuser."""

import secrets

from django import forms
from django.contrib.auth.forms import UsernameField
from django.contrib.auth.models import Group, User

from backoffice import login, second_factor, show
from backoffice.actions.base import Action, Done, Values
from backoffice.roles import ROLES, Right
from outbox.db.units import Unit
from payments.base.errors import invalid


class AddStaff(Action[None]):
    name, label, right, adds = "add-staff", "Add a member of staff", Right.STAFF, User

    def fields(self, target: None) -> dict[str, forms.Field]:
        name = UsernameField(max_length=150, validators=[User.username_validator])
        return {"username": name, "roles": _roles([])}

    def preview(self, target: None, values: Values) -> list[str]:
        return ["Make a login. Its first password is shown once, for you to pass on."]

    def perform(self, unit: Unit, target: None, values: Values) -> Done:
        if User.objects.filter(username__iexact=values["username"]).exists():
            raise invalid("username", "Someone already has that name.")
        password = _new_password()
        user = User.objects.create_user(values["username"], password=password, is_staff=True)
        return Done(f"Added {user.username}, {_give(user, values['roles'])}.", user, password)


class OnColleague(Action[User]):
    right, model = Right.STAFF, User

    def lock(self, unit: Unit, target: User) -> User:
        return User.objects.select_for_update(no_key=True).get(pk=target.pk)

    def unavailable_reason(self, target: User, actor: str) -> str:
        if actor == f"staff:{target.username}":
            return "Nobody changes their own access. Ask another administrator."
        return "A superuser is managed from the command line." if target.is_superuser else ""


class ChangeRoles(OnColleague):
    name, label = "change-roles", "Change roles"

    def fields(self, target: User) -> dict[str, forms.Field]:
        active = forms.BooleanField(
            label="May log in",
            required=False,
            initial=target.is_active,
            help_text="Turning this off also logs them out.",
        )
        held = sorted(group.name for group in target.groups.all() if group.name in ROLES)
        return {"roles": _roles(held), "active": active}

    def preview(self, target: User, values: Values) -> list[str]:
        return [f"Change what {target.username} may do, from their next click."]

    def perform(self, unit: Unit, target: User, values: Values) -> Done:
        User.objects.filter(pk=target.pk).update(is_active=values["active"])
        if values["active"] != target.is_active:
            login.log_out_everywhere(target.pk)
        barred = "" if values["active"] else ", and may not log in"
        return Done(f"{target.username} is now {_give(target, values['roles'])}{barred}.")


class ResetPassword(OnColleague):
    name, label = "reset-password", "Reset password"

    def preview(self, target: User, values: Values) -> list[str]:
        return [f"Log {target.username} out, and make a new password, which is shown once."]

    def perform(self, unit: Unit, target: User, values: Values) -> Done:
        target.set_password(password := _new_password())
        target.save(update_fields=["password"])
        login.unlock(target)  # They have probably been trying the one that they forgot.
        return Done(f"Reset the password of {target.username}.", secret=password)


class ResetSecondFactor(OnColleague):
    name, label = "reset-second-factor", "Reset second factor"

    def preview(self, target: User, values: Values) -> list[str]:
        return [f"Log {target.username} out. Whoever next gives their password enrols a new app."]

    def perform(self, unit: Unit, target: User, values: Values) -> Done:
        second_factor.reset(target.pk)
        return Done(f"Reset the second factor of {target.username}, who will enrol a new one.")


class Unlock(OnColleague):
    name, label = "unlock-login", "Unlock"

    def unavailable_reason(self, target: User, actor: str) -> str:
        not_locked = "" if login.locked([target]) else "This login is not locked."
        return super().unavailable_reason(target, actor) or not_locked

    def preview(self, target: User, values: Values) -> list[str]:
        return [
            f"Forget the wrong passwords and codes given for {target.username}.",
            "Whoever gave them can try again at once, so first ask whether it was them.",
        ]

    def perform(self, unit: Unit, target: User, values: Values) -> Done:
        login.unlock(target)
        return Done(f"Unlocked the login of {target.username}.")


def _roles(held: list[str]) -> forms.Field:
    return forms.MultipleChoiceField(
        choices=[(role, role.capitalize()) for role in ROLES],
        initial=held,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="A viewer reads. Support also replays. Finance refunds, resolves and exports.",
    )


def _give(user: User, roles: list[str]) -> str:
    user.groups.remove(*Group.objects.filter(name__in=ROLES))
    user.groups.add(*Group.objects.filter(name__in=roles))
    return show.listed(roles) or "without a role"


def _new_password() -> str:
    return secrets.token_urlsafe(15)
