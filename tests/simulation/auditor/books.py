"""What the providers' books must show, whatever Paykeel says."""

from collections import Counter


def check(evidence):
    performed = Counter(it.key for it in evidence.operations if it.succeeded_at)
    yield from (f"{key} was performed {n} times" for key, n in performed.items() if n > 1)
    for operation in evidence.operations:
        if operation.order not in evidence.orders:
            yield f"{operation.key} is for no order of this merchant's"
        if operation.status in ("pending", "requires_action"):
            yield f"{operation.key} is still {operation.status}"
        # A hold that merely lapsed kept the shopper's money for a week, so that does not count.
        held = operation.type == "authorize" and operation.status == "succeeded"
        if held and not operation.followed_by("capture", "release"):
            yield f"{operation.key} was neither captured nor released"
