"""Each staff action is run once, past each of the checks that they all share."""

from django.test import Client

from backoffice import show
from backoffice.actions.base import ACTIONS
from backoffice.models import Approval, StaffAction
from ops.recovery import runner
from outbox.models import Entry, State
from payments.imports import runner as uploads
from payments.imports.models import Upload
from payments.ledger.models import GiftCard, GiftCardBatch
from payments.providers.models import Discrepancy, Provider
from payments.sessions.models import Dispute, Refund
from payments.settlements.models import Difference
from tests.support.deploying import slow
from tests.support.driving import drain
from tests.support.operating import breaches
from tests.support.settlements import paid, report, row
from tests.support.shop import card
from tests.support.staff import words
from tests.support.wallets import hold, p2p

# Written out, so that a change of rights has to be made twice. The administrator may do all.
MAY = {
    "viewer": set(),
    "support": {"replay", "check", "discard", "redeliver", "redeliver-failed", "read-movements"},
    "finance": {"capture", "check", "refund", "resolve", "repay", "approve", "reject", "cancel"}
    | {"correct-reference", "cancel-invoice", "freeze", "unfreeze", "disable-gift-card"}
    | {"close-wallet", "reopen-wallet"}
    | {"cancel-hold", "refund-intent", "adjust"}
    | {"load-gift-card", "unload-gift-card", "change-gift-card", "replace-gift-card"}
    | {"unlock-gift-card", "issue-gift-card", "issue-batch", "download-codes"}
    | {"disable-batch", "disable-campaign"}
    | {"upload-gift-cards", "import-gift-cards", "discard-upload"}
    | {"refund-again", "repay-refund", "waive-refund", "clear-hold", "nothing-was-lost"}
    | {"read-movements", "record-dispute", "amend-dispute", "record-outside-refund"}
    | {"fail-outside-refund", "close-overpayment", "close-discrepancy"}
    | {"upload-settlement", "import-settlement", "explain-difference", "match-difference"}
    | {"approve-request", "reject-request"},
}


def gift_card_script(world, wallets, finance):
    present = world.gift_card["id"]
    terms = {"merchant": world.shop.id, "amount": "25", "currency": "EUR", "kind": "SOLD"}
    yield "issue-gift-card", "", terms | {"code": "6006 4912 3456", "pin": "1234"}
    for _ in range(10):
        wallets.shop.refused(
            "POST", "/v1/gift-cards/balance", {"token": "600649123456", "pin": "0"}
        )
    yield "unlock-gift-card", GiftCard.objects.get(last4="3456").id, {}
    yield "load-gift-card", present, {"amount": "5"}
    yield "unload-gift-card", present, {"amount": "2,50"}
    yield "change-gift-card", present, {"campaign": "Spring", "expires_at": "2100-01-01"}
    yield "disable-gift-card", present, {}
    yield "replace-gift-card", present, {}
    yield "disable-campaign", present, {}
    yield "issue-batch", "", terms | {"count": "2"}
    yield "download-codes", GiftCardBatch.objects.get().id, {"separator": "semicolon"}
    yield "disable-batch", GiftCardBatch.objects.get().id, {}
    file = b"code,balance\n60064912,5\n"
    upload = {"merchant": world.shop.id, "currency": "EUR", "encoding": "utf-8"}
    for ending in ("discard-upload", "import-gift-cards"):
        yield "upload-gift-cards", "", upload | {"file": f"{len(file)} cards.csv"}
        yield ending, send(file, finance), {}


def settlement_script(world, sandbox, finance):
    short, mistyped = paid(world.shop, sandbox), paid(world.shop, sandbox)
    file = report(row(short, 9900), row("typo", 10000))
    upload = {"provider": world.shop.providers["cards"].id, "encoding": "utf-8"}
    yield "upload-settlement", "", upload | {"file": f"{len(file)} payout.csv"}
    yield "import-settlement", send(file, finance), {}
    uploads.run_due()
    yield "explain-difference", Difference.objects.get(problem="amount").id, {}
    yield "match-difference", Difference.objects.get(problem="unknown").id, {"other": mistyped}


def approval_script(world):
    yield "set-threshold", world.shop.id, {"currency": "EUR", "amount": "10"}
    for ending in ("reject-request", "approve-request"):
        yield "set-threshold", world.shop.id, {"currency": "EUR", "amount": "20"}
        yield ending, Approval.objects.get(status="WAITING").id, {}


def send(file, finance):
    """Completes the upload that was just started, and returns its id."""
    upload_id = Upload.objects.latest("id").id
    url = f"{show.list_url(Upload)}{upload_id}/parts/0/"
    finance.client.post(url, file, "application/octet-stream")
    uploads.run_due()
    return upload_id


def script(world, sandbox, wallets, finance):
    """Every action, in an order that works: its target, and what is typed."""
    of_shop, bank = {"merchant": world.shop.id}, world.shop.providers["bank"].id
    provider = {"name": "spare", "kind": "card", "driver": "connector", **sandbox.settings}
    fee = {"channel": "TOP_UP", "currency": "eur", "timing": "POST", "to_account": world.payee}
    limit = {"tier": "Gold", "currency": "EUR", "period": "DAY", "action": "REFUSE"}
    endpoint = world.endpoint["id"]
    yield "refund", world.paid["id"], {}
    failed = world.shop.pay(card("card_refund_declined"))["id"]
    for name in ("refund-again", "repay-refund", "waive-refund"):
        drain()
        world.shop.post(f"/v1/sessions/{failed}/refunds", {"amount": 1000})
        drain()
        yield name, failed, {"reference": "transfer-7"}
    held = world.shop.pay(card(), capture="manual")["id"]
    drain()
    yield "capture", held, {}
    card_leg = {"leg": world.paid["legs"][1]["id"], "amount": "5", "reference": "theirs-1"}
    yield "record-dispute", world.paid["id"], card_leg | {"status": "OPEN"}
    yield "amend-dispute", Dispute.objects.get().id, {"amount": "200", "status": "LOST"}
    yield "close-overpayment", world.paid["id"], {}
    yield "record-outside-refund", world.paid["id"], card_leg
    yield "fail-outside-refund", Refund.objects.get(origin="provider").id, {}
    yield "read-movements", world.paid["id"], {}
    drain()
    yield "close-discrepancy", Discrepancy.objects.get().id, {}
    for name, target in (("clear-hold", world.open), ("nothing-was-lost", "")):
        runner.hold_unfinished()
        yield name, target, {}
    yield "cancel", world.open, {}
    yield "check", world.silent, {}
    yield "resolve", world.silent, {"outcome": "declined", "reference": "ref_1"}
    yield "correct-reference", world.silent, {"reference": "ref_2"}
    yield "repay", world.refused, {"reference": "voucher-7"}
    yield "discard", world.webhook, {}
    yield "redeliver", world.webhook, {}
    yield "redeliver-failed", endpoint, {}
    Entry.objects.filter(key=world.webhook).update(state=State.DEAD, cause="exhausted")
    yield "replay", world.webhook, {}
    yield "reject", world.held, {}
    yield "approve", wallets.start(p2p(world.payer, world.payee, 60000))["id"], {}
    yield "cancel-invoice", world.invoice, {}
    yield "cancel-hold", wallets.start(hold(world.payer, world.payee, 100))["id"], {}
    yield "refund-intent", wallets.start(p2p(world.payer, world.payee, 100))["id"], {}
    yield "adjust", world.payer, {"direction": "to_account", "amount": "1"}
    yield "freeze", world.payer, {}
    yield "unfreeze", world.payer, {}
    yield "close-wallet", (empty := wallets.open()), {}
    yield "reopen-wallet", empty, {}
    yield "erase-wallet", wallets.open(), {}
    yield "erase-gift-card", wallets.gift_card()["id"], {}
    ended = world.shop.post(f"/v1/sessions/{world.shop.session()['id']}/cancel")
    yield "erase-session", ended["id"], {}
    yield from gift_card_script(world, wallets, finance)
    yield from settlement_script(world, sandbox, finance)
    yield "resume-provider", bank, {}
    yield "pause-provider", bank, {}
    yield "change-provider", bank, {"secret": "another"}
    yield "add-provider", "", of_shop | provider
    yield "make-default-provider", Provider.objects.get(name="spare").id, {}
    yield "default-to-house", world.shop.providers["gifts"].id, {}
    yield "retire-provider", bank, {}
    yield "reinstate-provider", bank, {}
    yield "change-merchant", world.shop.id, {"name": "Renamed", "time_zone": "UTC"}
    yield "change-branding", world.shop.id, {"colour": "#123456"}
    yield "pause-endpoint", endpoint, {}
    yield "resume-endpoint", endpoint, {}
    yield "change-endpoint", endpoint, {"status": "DISABLED"}
    yield "rotate-secret", endpoint, {}
    yield "delete-endpoint", endpoint, {}
    yield "add-endpoint", "", of_shop | {"url": world.endpoint["url"]}
    yield "add-fee-rule", "", of_shop | fee | {"fixed": "0,25"}
    yield "remove-fee-rule", world.fee, {}
    yield "add-limit", "", of_shop | limit | {"max_amount": "1 000"}
    yield "remove-limit", world.limit, {}
    yield "add-merchant", "", {"name": "Second", "time_zone": "europe/paris"}
    yield "issue-key", "", of_shop
    yield "revoke-key", world.key, {}
    yield "add-staff", "", {"username": "new", "roles": ["viewer"]}
    yield "change-roles", world.colleague, {"roles": ["support"], "active": "on"}
    yield "change-merchants", world.colleague, {"merchants": world.shop.id}
    for _ in range(5):
        Client().post("/admin/login/", {"username": "colleague", "password": "wrong"})
    yield "unlock-login", world.colleague, {}
    yield "reset-password", world.colleague, {}
    yield "reset-second-factor", world.colleague, {}
    yield from approval_script(world)


@slow
def test_every_action_needs_its_role_a_reason_and_a_token_and_is_done_once(
    world, sandbox, wallets, team
):
    admin, done = team["administrator"], []
    forger = Client(enforce_csrf_checks=True)
    forger.force_login(admin.user)
    for name, target, typed in script(world, sandbox, wallets, team["finance"]):
        doer = next((team[role] for role in MAY if name in MAY[role]), admin)
        url, asked = f"/admin/do/{name}/", doer.ask(name, target)
        if typed and ACTIONS[name].preview_uses_values:
            asked = doer.confirm(asked, preview="", **typed)
        for role in (role for role in MAY if name not in MAY[role]):
            assert team[role].confirm(asked, **typed).status_code == 403, (role, name)
        assert forger.post(url, typed).status_code == 403
        assert "required" in words(doer.confirm(asked, **typed, reason="  "))
        assert StaffAction.objects.count() == len(done), name

        after = doer.confirm(asked, **typed)
        admin.confirm(asked, **typed)

        done.append((name, f"staff:{doer.user.username}", "The shopper wrote in"))
        recorded = StaffAction.objects.order_by("id").values_list("name", "actor", "reason")
        assert list(recorded) == done, words(after)

    assert {name for name, *_ in done} == set(ACTIONS)
    assert breaches() == []
