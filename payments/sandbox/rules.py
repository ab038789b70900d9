"""The provider's own rules about money. They hold whatever the token or the test says."""

from payments.sandbox.records import DECLINED, FOLLOWS, OPENS, SUCCEEDED, Operation, Totals


def overtaken(operation: Operation) -> str | None:
    """Name why a follow-up fails, if that is because of something done outside."""
    original = operation.original
    outside = [it for it in operation.payment.follow_ups if it.outside]
    if original is None or not (outside or operation.outside):
        return None
    code = mistake(operation)
    refunded = sum(it.amount for it in outside if it.type == "refund" and it.original is original)
    captured = sum(it.amount for it in outside if it.type == "capture" and it.original is original)
    if code == "already_released" and any(it.type == "release" for it in outside):
        return "hold_expired"
    explained = {
        "already_captured": any(it.type == "capture" for it in outside),
        "already_refunded": original.refunded == refunded,
        "amount_too_large": operation.amount <= _left(original) + refunded + captured,
    }
    return code if operation.outside or explained.get(code or "") else None


def mistake(operation: Operation) -> str | None:
    """Name what is wrong with a follow-up that a correct caller would never have sent."""
    if operation.type not in FOLLOWS:
        return None
    original, order = operation.original, operation.order
    if original is None or original.type not in FOLLOWS[order.type]:
        return "unknown_original"
    if order.type == "refund" and original.type == "authorize" and not original.is_sale:
        return "unknown_original"
    if order.original_reference != original.reference:
        return "wrong_reference"
    if order.currency != original.order.currency:
        return "currency_mismatch"
    if order.type == "release":
        return "already_captured" if original.ended_by == "capture" else None
    if original.status != SUCCEEDED:
        return "original_not_succeeded"
    if original.ended_by in _ALREADY:
        return _ALREADY[original.ended_by]
    if order.type == "cancel" and original.refunded:
        return "already_refunded"
    if order.type == "cancel" and order.amount != original.amount:
        return "amount_mismatch"
    if order.type == "capture" and original.is_sale:
        return "already_captured"
    if not order.final and original.card.behaviour == "single_capture":
        return "multi_capture_unavailable"
    if order.amount > _left(original):
        return "amount_too_large"
    return None


def _left(original: Operation) -> int:
    """What can still be captured from a hold, or refunded from anything else."""
    return original.amount - original.captured - original.refunded


_ALREADY: dict[str | None, str] = {
    "cancel": "already_canceled",
    "capture": "already_captured",
    "release": "already_released",
}


def refusal(operation: Operation, totals: Totals) -> str | None:
    """Name an ordinary reason to decline, which the caller could not have known."""
    card = operation.card
    if operation.type in OPENS and card.kind != OPENS[operation.type]:
        return "unknown_card"
    if operation.type == "debit" and not card.opens_with(operation.order.pin):
        return "unknown_card"
    if operation.type == "debit" and operation.order.currency != card.currency:
        return "currency_mismatch"
    if operation.type == "debit" and operation.amount > card.opening_balance - totals.taken:
        return "insufficient_funds"
    if operation.type == "capture" and operation.original and operation.original.ended_by:
        return "hold_expired"
    # The shopper may have paid on the page a moment before the caller closed it.
    if operation.type == "release" and operation.original and operation.original.is_sale:
        return "already_captured"
    if operation.type == "authorize" and operation.order.off_session and card.behaviour == "3ds":
        return "authentication_required"
    return None


def move(operation: Operation, totals: Totals, *, backwards: bool = False) -> None:
    """Move the money of an operation that has succeeded, or that has failed after all."""
    amount = -operation.amount if backwards else operation.amount
    original = operation.original or operation
    match operation.type:
        case "debit":
            totals.taken += amount
        case "payout":
            totals.paid_out += amount
        case "authorize" if operation.is_sale:
            totals.taken += amount
        case "authorize":
            totals.held += amount
        case "capture":
            original.captured += amount
            totals.held -= amount
            totals.taken += amount
            if operation.order.final or not original.uncaptured:
                end_hold(original, totals, by="capture")
        case "release":
            end_hold(original, totals, by="release")
        case "cancel":
            original.ended_by = None if backwards else "cancel"
            totals.taken -= amount
        case "refund":
            original.refunded += amount
            totals.refunded += amount
            totals.taken -= amount


def end_hold(authorization: Operation, totals: Totals, *, by: str) -> None:
    if authorization.is_held:
        totals.held -= authorization.uncaptured
        totals.lapsed += authorization.uncaptured if by == "lapse" else 0
    elif authorization.is_waiting:
        authorization.status, authorization.code = DECLINED, "canceled"
    authorization.ended_by = authorization.ended_by or by
