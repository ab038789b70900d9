"""Says of each tender what was taken from it, and what is coming back."""

from dataclasses import dataclass

from django.utils import translation
from django.utils.translation import gettext as _

from payments.base import money
from payments.providers.work import Action
from payments.sessions.models import Leg, Session

_HOLDS = (Leg.Status.REQUIRES_ACTION, Leg.Status.HELD, Leg.Status.RELEASING)


@dataclass(frozen=True)
class Line:
    leg_id: str
    type: str
    name: str
    amount: str
    news: str
    undone: bool


def lines(session: Session, *, ended: bool) -> list[Line]:
    """`ended` is whether it ended unpaid. Until then, what has been given back is left out."""
    shown = [leg for leg in session.legs if _is_shown(leg, ended)]
    return [_line(leg, session.currency, undone=ended or leg.removed) for leg in shown]


def amount_coming_back(session: Session) -> int:
    """Of a session that ended unpaid. A hold is not counted, since it took nothing."""
    return sum(leg.amount or 0 for leg in session.legs if leg.may_hold_money and not _is_hold(leg))


def display(amount: int, currency: str) -> str:
    return money.display(amount, currency, translation.get_language() or "en")


def _is_shown(leg: Leg, ended: bool) -> bool:
    if leg.may_hold_money or not (ended or leg.removed):
        return True
    return ended and (leg.status == Leg.Status.RELEASED or _was_returned(leg))


def _line(leg: Leg, currency: str, *, undone: bool) -> Line:
    amount = display(leg.amount, currency) if leg.amount else ""
    news = _news_of_undoing(leg) if undone else _news(leg, currency)
    return Line(leg.id, leg.type, _name(leg), amount, news, undone)


def _name(leg: Leg) -> str:
    if leg.type == Leg.Type.WALLET:
        return _("Wallet")
    if not leg.last4:
        return _("Bank card") if leg.is_card else _("Gift card")
    name = _("Bank card ending in %(last4)s") if leg.is_card else _("Gift card ending in %(last4)s")
    return name % {"last4": leg.last4}


def _news(leg: Leg, currency: str) -> str:
    refunds = [
        (leg.amount_refunded, _("%(amount)s refunded")),
        (leg.amount_refunding, _("%(amount)s being refunded")),
    ]
    if told := [words % {"amount": display(n, currency)} for n, words in refunds if n]:
        return " · ".join(told)
    if leg.is_taken:
        return _("Charged") if leg.is_card else _("Taken from its balance")
    if leg.is_on_standby:
        return _("Its balance cannot be used toward this amount unless gift cards cover all of it")
    if leg.status == Leg.Status.HELD:
        return _("Being charged") if leg.awaiting else _("Reserved, not charged yet")
    return _("Not charged yet") if leg.is_card else _("Being checked")


def _news_of_undoing(leg: Leg) -> str:
    if _was_returned(leg):
        return _("Given back")
    if not leg.may_hold_money:
        return _("Not charged")
    if _is_hold(leg):
        return _("Not charged. Any hold is being released")
    return _("Anything taken will be given back") if leg.awaiting else _("On its way back")


def _is_hold(leg: Leg) -> bool:
    if leg.awaiting:
        return leg.awaiting == Action.AUTHORIZE_PSP
    return leg.status in _HOLDS


def _was_returned(leg: Leg) -> bool:
    # A leg that was dropped before it was sent is CANCELED too, but no provider ever named it.
    return leg.status == Leg.Status.CANCELED and leg.provider_reference is not None
