"""What a shopper is still owed of the refunds that failed. The session is locked.

It is never more than could be refunded. What a later refund takes of that room is made good for
ever, since that refund is owed in its turn if it fails. What a lost dispute takes is made good
only while it stays lost.
"""

from outbox.db import rows
from outbox.db.units import Unit
from payments.sessions.models import Dispute, Leg, RefundPart, Session
from payments.sessions.refunding.allocation import Share


def failed_parts(session: Session) -> list[RefundPart]:
    """The parts whose money the shopper still lacks, oldest first."""
    failed = rows.select(
        RefundPart, leg_id=[leg.id for leg in session.legs], status=RefundPart.Status.FAILED
    )
    return sorted((part for part in failed if part.amount_owed), key=lambda part: part.id)


def count_new_refund(
    unit: Unit, session: Session, shares: list[Share], *, is_retry: bool = False
) -> None:
    """A refund for exactly what failed before is taken for its retry, and makes it good.

    One for another amount may be for something else, so the failure stays owed, as far as there is
    room. `is_retry` says that it is one, whatever its amount. The shares are reserved already.
    """
    legs, amount = {leg.id for leg, _ in shares}, sum(amount for _, amount in shares)
    failed = [unit.track(part) for part in failed_parts(session)]
    failed.sort(key=lambda part: part.leg_id not in legs)
    by_refund = [[p for p in failed if p.refund_id == part.refund_id] for part in failed]
    groups = [failed, *by_refund, *([part] for part in failed)]
    for parts in groups:
        if is_retry or sum(part.amount_owed for part in parts) == amount:
            _make_good(parts, amount)
            break
    else:
        _retry_beside_disputes(unit, session, groups, amount)
    _cover_by_refunds(session, failed)


def amount_replaced(unit: Unit, leg: Leg, failed: RefundPart) -> int:
    """If outside refunds have left it no room, those that were recorded after it took its place."""
    unused = leg.amount_unused_refunded
    if leg.amount_refunded + leg.amount_refunding - unused + failed.amount <= leg.amount_captured:
        return 0
    unit.write()
    later = (p for p in rows.select(RefundPart, leg_id=leg.id) if p.id > failed.id)  # By time.
    outside = sum(p.amount for p in later if p.adopted_from and p.status != p.Status.FAILED)
    return min(failed.amount, leg.amount_adopted - unused, outside)


def follow(unit: Unit, session: Session) -> None:
    """After any change to a paid session. It does nothing if nothing has changed."""
    unit.write()
    if failed := [unit.track(part) for part in failed_parts(session)]:
        disputes = _disputes(unit, session)
        with_room = {leg.id for leg in session.live_legs if leg.amount_refundable}
        _cover_by_refunds(
            session,
            sorted(failed, key=lambda part: part.leg_id in with_room),
            beside=sum(sum(dispute.made_good.values()) for dispute in disputes),
        )
        _cover_by_lost_disputes(session, failed, disputes)


def uncover(unit: Unit, dispute: Dispute) -> None:
    """Its outcome or amount is about to change, so `follow` has to count again what is covered.

    That goes for the session's other disputes too, which may have left no room only beside it.
    """
    if dispute.status != Dispute.Status.LOST:
        return
    for each in map(unit.track, rows.select(Dispute, session_id=dispute.session_id)):
        if each.made_good:
            for part in map(unit.track, rows.select(RefundPart, id=list(each.made_good))):
                part.amount_made_good -= each.made_good[part.id]
            each.made_good = {}


def _disputes(unit: Unit, session: Session) -> list[Dispute]:
    found = rows.select(Dispute, session_id=session.id) if session.amount_disputed else []
    return [unit.track(dispute) for dispute in found]


def _retry_beside_disputes(
    unit: Unit, session: Session, groups: list[list[RefundPart]], amount: int
) -> None:
    """The merchant retries all that failed, not knowing that a lost dispute covers some of it."""
    covers = [dispute.made_good for dispute in _disputes(unit, session)]
    for parts in groups:
        if sum(p.amount_owed + sum(c.get(p.id, 0) for c in covers) for p in parts) == amount:
            for part in parts:
                part.amount_made_good = part.amount
                for cover in covers:
                    cover.pop(part.id, None)
            return


def _cover_by_refunds(session: Session, parts: list[RefundPart], *, beside: int = 0) -> None:
    """Leaves what would fit were all disputes won, `beside` what would then be owed again."""
    room = 0
    for leg in session.live_legs:
        left = leg.amount_captured - leg.amount_given_back + leg.amount_disputed
        if leg.amount_refunding > max(0, left):
            return  # An outside refund has crossed one of ours, which may fail and not be owed.
        room += left - leg.amount_refunding
    _make_good(parts, sum(part.amount_owed for part in parts) + beside - room)


def _cover_by_lost_disputes(
    session: Session, parts: list[RefundPart], disputes: list[Dispute]
) -> None:
    """What a chargeback gave the shopper for good is not owed. An open one may still be won."""
    for dispute in (d for d in disputes if d.status == Dispute.Status.LOST):
        for part in sorted(parts, key=lambda part: part.leg_id != dispute.leg_id):
            excess = _beyond(session.amount_kept, session.live_legs, parts, disputes)
            for leg in session.live_legs:
                if leg.id == part.leg_id == dispute.leg_id:
                    kept = leg.amount_captured - leg.amount_given_back
                    excess = max(excess, _beyond(kept, [leg], parts, disputes))
            unused = dispute.amount - sum(dispute.made_good.values())
            if (covered := min(part.amount_owed, unused, excess)) > 0:
                part.amount_made_good += covered
                dispute.made_good[part.id] = dispute.made_good.get(part.id, 0) + covered


def _make_good(parts: list[RefundPart], amount: int) -> None:
    for part in parts:
        covered = max(0, min(part.amount_owed, amount))
        part.amount_made_good += covered
        amount -= covered


def _beyond(kept: int, legs: list[Leg], parts: list[RefundPart], disputes: list[Dispute]) -> int:
    """How much more these legs are owed than they could refund, were their open disputes won."""
    ids = {leg.id for leg in legs}
    room = kept - sum(leg.amount_refunding for leg in legs)
    room += sum(d.amount_withheld for d in disputes if d.leg_id in ids and d.is_undecided)
    return sum(part.amount_owed for part in parts if part.leg_id in ids) - room
