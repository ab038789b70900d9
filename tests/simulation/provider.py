"""A provider's books, which do whatever they are asked, as a real provider's would.

A key that is unknown, forgotten or never kept is performed again, so a careless resend shows as
money. The sandbox is not used here: its tokens choose its behaviour, and here the seed has to.
"""

from tests.simulation.listing import Listing
from tests.simulation.operation import WAITING, Operation
from tests.simulation.outsiders import Outsiders
from tests.simulation.world import DAY, HOUR


class Provider:
    def __init__(self, world, name, *, key_lifetime, reports, multi_capture=False):
        self.world, self.name, self.key_lifetime = world, name, key_lifetime
        self.reports = reports  # Whether it lists movements, and has a feed.
        self.multi_capture = multi_capture
        self.refuses_until = 0  # Until then it accepts no connection.
        self.listing, self.disputes, self._outsiders = Listing(self), [], Outsiders(self)
        self.operations = {}  # By reference.
        self.complaints = []  # Requests that no correct caller would make.
        self.notify = lambda operation: None
        self._by_key = {}
        self._last_answer = None

    def perform(self, request):
        known = self._by_key.get(request["key"])
        if known and known.request != request:
            self.complaints.append(f"{known.key} came again with other parameters")
        if known and self.world.now - known.received_at < self.key_lifetime:
            return self._report(known)
        operation = self._receive(request)
        if operation.type == "authorize":
            self._authorize(operation)
        else:
            self._process(operation)
        return self._report(operation)

    def end_challenge(self, operation, *, passed):
        if operation.status == "requires_action":
            if passed:
                self._process(operation)
            else:
                operation.status = "declined"
            self.notify(operation)

    def movements(self, key):
        return self.listing.movements(self._by_key[key])

    def announce(self, payment):
        """Makes known a change that no reply to a request tells of."""
        self.listing.feed.append((payment.key, None))
        if self.reports:
            self.notify(payment)

    def do_outside(self, type, original, amount, *, final=True):
        request = {"type": type, "amount": amount, "original_reference": original.reference}
        operation = self._receive(request | {"outside": True, "final": final})
        if type == "refund":
            self._process(operation)
        else:
            self._succeed(operation)
        self.announce(operation.payment)
        return operation

    def look_up(self, key):
        return self._report(self._by_key[key]) if key in self._by_key else {"status": "not_found"}

    def truth(self, key):
        """What support hears when it telephones."""
        return self._by_key[key].answer() if key in self._by_key else {"status": "not_found"}

    def is_captured(self, key, *, beyond):
        """Whether its hold has ended in a capture, or has had more than that much taken."""
        return self._by_key[key].is_captured or self._by_key[key].charged > beyond

    def put_right(self, key):
        """What finance arranges when an operation has moved the wrong amount."""
        operation = self._by_key[key]
        operation.amount = operation.request["amount"]
        self.listing.feed.append((operation.payment.key, None))
        standing = [it for it in operation.followed_by("refund") if it.outside]
        excess = sum(it.amount for it in standing) - operation.amount
        if excess > 0 and not self.reports:
            # Staff had refunded the surplus too. It cannot go back twice, nor be entered by hand.
            max(standing, key=lambda it: it.amount).amount -= excess

    def balance(self, token, pin):
        has_pin = token.endswith(("0", "5"))
        if not token.startswith("gift/") or (has_pin and pin != "1234"):
            return {"status": "not_found"}
        return {"status": "succeeded", "amount": self._left_on(token), "currency": "EUR"}

    def do_by_hand(self, request):
        """What support arranges when the provider's API has refused to undo something."""
        self._succeed(self._receive(request))

    def _report(self, operation):
        answer, earlier = operation.answer(), self._last_answer
        self._last_answer = answer
        anothers = earlier and earlier["key"] != operation.key
        if anothers and self.world.fault("provider repeats another reply", 0.01):
            return earlier
        if self.world.fault("provider names another currency", 0.01):
            return answer | {"currency": "USD"}
        return answer

    def _authorize(self, operation):
        world, token = self.world, operation.token
        if token and not token.startswith(f"{self.name}/"):
            self.complaints.append(f"{operation.key} came with another provider's token")
        may_take = operation.capture == "automatic" and not operation.needs_hold
        unasked = world.fault("provider takes the money unasked", 0.03)
        operation.has_no_hold = unasked or (may_take and not token and world.chance(0.6))
        if token and not world.chance(0.15):
            self._process(operation)
        elif operation.off_session and world.chance(0.7):
            operation.status, operation.code = "declined", "authentication_required"
        else:
            operation.status = "requires_action"

    def _process(self, operation):
        """Decides now, or leaves it pending. After a challenge, that is a second kind of wait."""
        if self.world.fault("provider leaves it pending", 0.05):
            operation.status = "pending"
            self.world.later(self.world.span(1, 20 * DAY), self._conclude, operation)
        else:
            self._decide(operation)

    def _conclude(self, operation):
        if operation.status == "pending":  # A release may have got there first.
            self._decide(operation)
            if operation.outside:
                self.announce(operation.payment)
            else:
                self.notify(operation)

    def _receive(self, request):
        original = self.operations.get(request.get("original_reference"))
        order = original.order if original else request.get("order_reference")
        order = order or request.get("token", "/").split("/")[1]
        reference = f"{self.name}-{len(self.operations)}"
        operation = Operation(
            request, reference, order, original, self.world.now, request["amount"]
        )
        self.operations[reference] = operation
        self._by_key.setdefault(operation.key, operation)
        if original:
            # Releasing a hold that has ended moves nothing, and neither is a cancel a movement.
            idle = operation.type == "release" and not original.is_held(self.world.now)
            if not (idle or operation.by_hand or operation.type == "cancel"):
                operation.payment.movements.append(operation)
            original.followers.append(operation)
        return operation

    def _decide(self, operation):
        if mistake := operation.mistake():
            self.complaints.append(f"{operation.key} {mistake}")
        operation.code = operation.overtaken()
        if operation.type == "release" and operation.original.has_no_hold and operation.code:
            self.world.faults["shopper pays a page that is being closed"] += 1
        if operation.type == "authorize" and self.world.fault("provider has an error", 0.08):
            operation.code = "processing_error"
        impossible = mistake or operation.code or self._cannot(operation)
        if impossible or self.world.fault(f"provider declines: {operation.type}", 0.06):
            operation.status = "declined"
        else:
            self._misjudge_amount(operation)
            self._succeed(operation)

    def _misjudge_amount(self, operation):
        world, opens = self.world, operation.type in ("debit", "authorize")
        if operation.type == "release" or operation.amount == 1 or operation.outside:
            return
        if operation.type == "refund" and not self.listing.has_keys:
            return  # With neither its key nor its amount, nothing would show it to be Paykeel's.
        if world.fault(f"provider moves less: {operation.type}", 0.03 if opens else 0.01):
            operation.amount = world.random.randrange(1, operation.amount)
        elif opens and world.fault("provider moves more", 0.01):
            operation.amount += 1

    def _cannot(self, operation):
        if operation.type == "debit":
            return operation.amount > self.balance(operation.token, operation.pin).get("amount", 0)
        lapsed = operation.type == "capture" and operation.original.lapses_at <= self.world.now
        self.world.faults["hold lapses before its capture"] += lapsed
        return lapsed

    def _succeed(self, operation):
        world = self.world
        operation.status, operation.succeeded_at = "succeeded", world.now
        if operation.effect == "authorize":
            operation.multi_capture = self.multi_capture and world.chance(0.9)
            operation.saved_token = f"{self.name}/{operation.reference}" if operation.save else None
            short = world.fault("provider gives a short hold", 0.1)
            operation.lapses_at = world.now + (world.span(1, HOUR) if short else 7 * DAY)
            if self.reports and world.chance(0.5):
                world.later(operation.lapses_at - world.now, self._list_lapse, operation)
        elif operation.type == "release" and operation.original.status in WAITING:
            operation.original.status = "declined"
        revocable = operation.type in ("refund", "payout") and not operation.by_hand
        if revocable and world.fault(f"provider takes back: {operation.type}", 0.1):
            delay = world.random.choice([world.span(1, DAY), world.span(DAY, 34 * DAY)])
            world.later(delay, self._take_back, operation)
        if operation.type != "payout" and not operation.by_hand:
            self.listing.feed.append((operation.payment.key, operation.key))
            self._outsiders.tempt(operation)

    def _take_back(self, operation):
        operation.status = "declined"
        if operation.type == "refund":
            self.announce(operation.payment)
        if not operation.outside:
            self.notify(operation)

    def _list_lapse(self, hold):
        """It is listed as a release, but kept out of the books, where it would count as one."""
        if not hold.endings:
            request, reference = {"type": "release"}, f"{hold.reference}-lapse"
            hold.movements.append(
                Operation(request, reference, hold.order, hold, 0, hold.left(), "succeeded")
            )
            hold.lapse_is_listed = True
            self.announce(hold)

    def _left_on(self, token):
        debits = [it for it in self.operations.values() if it.token == token]
        spent = sum(debit.left() for debit in debits if debit.status == "succeeded")
        return int(token.rpartition("/")[2]) - spent
