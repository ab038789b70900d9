"""One seed's history: two merchants and some dozens of payments, played until all is at rest."""

import traceback
from contextlib import suppress
from datetime import date

from django.db import OperationalError
from django.db.models import Q

from backoffice import owed
from intents.models import OPEN_HOLDS, Intent
from ops import audit
from outbox.models import Entry, State
from payments.cashbook import tenders
from payments.providers.models import ChangeFeed, Discrepancy
from payments.sessions.models.sessions import OPEN, Session
from tests.simulation import auditor, closing, failovers, stage, workers
from tests.simulation.auditor.evidence import Evidence
from tests.simulation.histories import added_legs
from tests.simulation.merchant import Merchant
from tests.simulation.network import Network
from tests.simulation.purchases import Purchase
from tests.simulation.report import Outcome
from tests.simulation.support import Support
from tests.simulation.transfers import House
from tests.simulation.world import DAY, PAYMENTS, World
from tests.support.database import empty_tables

_PATIENCE = 500 * DAY
_MAX_STEPS = 200_000
_JUDGED_ABOVE = ("Overpaid:", "Discrepancy")


def play(seed, payments=PAYMENTS, *, harsh=False):
    """Needs empty tables, and leaves them so."""
    world = World(seed, harsh=harsh)
    network, outcome = Network(world), Outcome(seed, harsh, journal=world.journal)
    retries = world.random.choice([[1, 5, 15, 60, 300, 1800, 7200, 43200, 86400], [1, 5, 15]])
    # Outbox entries are purged as usual. Events are kept, since the auditor reads them all.
    settings = {"OUTBOX_RETRY_SCHEDULE": retries, "EVENT_RETENTION_DAYS": 1000}
    with stage.staged(world, network, **settings) as errors:
        try:
            _play(world, network, payments, outcome, errors)
        except Exception:
            errors.append(f"The episode crashed: {traceback.format_exc()}")
    outcome.breaches[:0] = errors
    empty_tables()
    return outcome


def _play(world, network, payments, outcome, errors):
    merchants = [Merchant(world, network, name) for name in ("north", "south")]
    houses = [House(merchant) for merchant in merchants]
    support = Support(world, merchants[0].providers | merchants[1].providers)
    for number in range(payments):
        (house, other), name = world.random.sample(houses, 2), f"order-{number}"
        buys = world.habit("buy", 0.75)
        story = Purchase(house, other.merchant, name).live() if buys else house.transfer(name)
        world.start(story, after=world.random.uniform(0, 5))
    crew = [workers.worker(world) for _ in range(world.random.randint(2, 3))]
    if outcome.seed % 2:  # In the others, `audit` still has every entry to check at the end.
        crew.append(workers.purger(world))
    for number, actor in enumerate([*crew, workers.sweeper(world), support.work()]):
        world.start(actor, forever=True, host=f"host-{number}")

    if world.chance(0.5):
        world.later(world.span(2, 20 * DAY), _audit_midway, world, outcome)

    if outcome.seed % 4 == 3:
        world.start(failovers.fail_over(world), host="host-0")

    world.roughness = 2 if world.harsh else world.random.choice([0.25, 0.5, 0.5, 2])
    if not _run_to_rest(world, support, errors) and not errors:
        outcome.breaches.append(f"Work never ended: {_unfinished(support)}")
    world.roughness, world.host = 0, "judge"  # Whose clock is right.
    world.pass_time(0)

    for house in houses:
        evidence = _gather(house, support)
        outcome.breaches += auditor.judge(evidence)
        asked = [it for it in evidence.intents if it["reference"] not in house.wallets]
        ends = {name: getattr(evidence, name) for name in ("sessions", "refunds", "disputes")}
        ends["intents"] = asked
        outcome.counts["sessions", "of which overpaid"] += sum(
            bool(it["amount_overpaid"]) for it in evidence.sessions
        )
        outcome.counts.update((name, it["status"]) for name in ends for it in ends[name])
    if not outcome.breaches:
        outcome.breaches += [it for each in merchants for it in closing.close(each)]
    lines = []
    audit.run(lines.append)  # At rest, even a line about unfinished work is a breach.
    outcome.breaches += [line for line in lines if not line.startswith(_JUDGED_ABOVE)]
    outcome.counts.update(("support", action) for action in support.actions)
    outcome.counts["support", "payments that needed it"] = len(support.helped)
    outcome.counts.update({("faults", name): times for name, times in world.faults.items()})


def _audit_midway(world, outcome):
    """Work in progress and dead letters must not look like breaches."""
    lines = []
    with suppress(OperationalError):
        audit.run(lines.append)
    outcome.breaches += [f"At {world.age:.4f} s: {it}" for it in lines if it.startswith("BREACH")]


def _run_to_rest(world, support, errors):
    next_look = 0
    for _ in range(_MAX_STEPS):
        world.step()
        if errors or world.age > _PATIENCE:
            break
        if world.age > next_look and not world.busy:
            if not _unfinished(support):
                return True
            next_look = world.age + 3 * DAY
    return False


def _unfinished(support):
    """What still waits for a worker, the sweeper or support."""
    waiting = OPEN_HOLDS | Q(status__in=["CREATED", "MANUAL_REVIEW"])
    cursors = dict(ChangeFeed.objects.values_list("provider_id", "cursor"))
    return [
        *(
            f"the feed of {it.name}"
            for key, it in support.providers.items()
            if it.reports and int(cursors.get(key) or 0) < len(it.listing.feed)
        ),
        *support.finance.unentered(),
        *Entry.objects.filter(Q(due_at__isnull=False) | Q(state=State.DEAD)).order_by("key")[:3],
        *Session.objects.filter(status__in=OPEN).order_by("id")[:3],
        *Intent.objects.filter(waiting).order_by("id")[:3],
    ]


def _follow_moved_cards(merchant, sessions, references, operations):
    """A debit names no order, so the books file it under the one where its card was first typed."""
    orders = {f"debit:{leg['id']}": references[it["id"]] for it in sessions for leg in it["legs"]}
    for operation in operations:
        debit, order = operation.payment, orders.get(operation.payment.key)
        if debit.token and merchant.orders.get(order, {}).get("moved") == debit.token:
            operation.order = order


def _gather(house, support):
    merchant, providers = house.merchant, house.merchant.providers.values()
    parties = [merchant, merchant.receiver, *providers]
    operations = [it for provider in providers for it in provider.operations.values()]
    chargebacks = [it for provider in providers for it in provider.disputes]
    sessions = merchant.everything("sessions")
    references = {it["id"]: merchant.erased.get(it["id"], it)["reference"] for it in sessions}
    _follow_moved_cards(merchant, sessions, references, operations)
    added = {
        kind: legs.union(*(it[kind] for it in merchant.erased.values()))
        for kind, legs in added_legs().items()
    }
    troubled = {it.payment.order for it in chargebacks}
    troubled |= {it.order for it in operations if it.outside}
    shown = Discrepancy.objects.filter(provider_id__in=merchant.providers, closed_at=None)
    for card in house.cards.all:
        card.statement = merchant.everything(f"gift-cards/{card.id}/entries")
    return Evidence(
        orders=merchant.orders,
        fees=house.fees,
        cap=house.cap,
        issued=house.cards.all,
        erased=merchant.erased,
        moves=merchant.moves,
        owed=owed.failed_refunds(by="leg__session_id", merchant_id=merchant.id),
        operations=operations,
        chargebacks=chargebacks,
        lapses={it.reference for it in operations if it.lapse_is_listed},
        sent=merchant.world.claimed,
        nonsense=[it["reference"] for p in providers for _, it in p.listing.nonsense],
        unreported=support.finance.unreported(),
        sessions=sessions,
        disputes=merchant.everything("disputes"),
        **added,
        offers={it: merchant.offer(it) for it, name in references.items() if name in troubled},
        discrepancies=list(shown.values_list("reference", "detail")),
        refunds=merchant.everything("refunds"),
        intents=merchant.everything("intents"),
        accounts=merchant.everything("accounts"),
        gift_cards=merchant.everything("gift-cards"),
        movements=merchant.everything("movements"),
        report=[vars(it) for it in tenders.summary(merchant.id, "EUR", date.min, date.max)],
        feed=merchant.feed(),
        told=merchant.told,
        deliveries=merchant.receiver.log,
        discarded=support.discarded,
        complaints=[complaint for party in parties for complaint in party.complaints],
    )
