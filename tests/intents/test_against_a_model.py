"""Random operations run on the ledger and on a few dictionaries, which must agree throughout."""

import random
from collections import Counter

import pytest

from intents import invoices, operations
from outbox.db import units
from payments.base.errors import Refusal
from payments.ledger import folding
from payments.ledger.models import Account, read_balances
from tests.support.driving import drain
from tests.support.operating import breaches
from tests.support.wallets import invoice, p2p, payout, top_up

PRE_FEE, POST_FEE, REVIEW_ABOVE, DAILY = 3, 2, 600, 4000


class Model:
    def __init__(self, fee_account):
        self.fee_account, self.frozen = fee_account, set()
        self.balance, self.reserved, self.spent = Counter(), Counter(), Counter()

    def reserve(self, payer, amount, *, may_review=True):
        cost = amount + PRE_FEE
        if payer in self.frozen:
            return "account_frozen"
        if cost > self.balance[payer] - self.reserved[payer]:
            return "insufficient_funds"
        if self.spent[payer] + cost > DAILY or (cost > REVIEW_ABOVE and not may_review):
            return "limit_exceeded"
        self.reserved[payer] += cost
        self.spent[payer] += cost
        return "MANUAL_REVIEW" if cost > REVIEW_ABOVE else "AUTHORIZED"

    def post(self, payer, payee, amount):
        self.reserved[payer] -= amount + PRE_FEE
        self.balance[payer] -= amount + PRE_FEE
        self.balance[payee] += amount - POST_FEE
        self.balance[self.fee_account] += PRE_FEE + POST_FEE
        return "SETTLED"

    def void(self, payer, amount):
        self.reserved[payer] -= amount + PRE_FEE
        self.spent[payer] -= amount + PRE_FEE


class Run:
    """Each step acts on both sides."""

    def __init__(self, wallets, chance):
        self.wallets, self.chance = wallets, chance
        self.accounts = [wallets.open() for _ in range(4)]
        self.model, self.in_review, self.at_bank = Model(self.accounts[0]), [], []
        for channel in ("INTERNAL_P2P", "MERCHANT_INVOICE", "BANK_TRANSFER"):
            wallets.fee(self.accounts[0], channel, "PRE", fixed=PRE_FEE)
            wallets.fee(self.accounts[0], channel, "POST", fixed=POST_FEE)
        wallets.limit(REVIEW_ABOVE, "TRANSACTION", action="REVIEW")
        wallets.limit(DAILY)

    def act(self, operation, *args, **kwargs):
        with units.begin("test") as unit:
            try:
                self.intent = operation(unit, self.wallets.shop.id, *args, **kwargs)
            except Refusal as refusal:
                if refusal.kept:
                    return refusal.code
                raise
        return self.intent.status

    def top_up(self, _, payee, amount):
        self.act(operations.create, **top_up(payee, amount))
        self.model.balance[payee] += amount

    def transfer(self, payer, payee, amount):
        expected = self.model.reserve(payer, amount)
        if expected == "AUTHORIZED":
            expected = self.model.post(payer, payee, amount)
        assert self.act(operations.create, **p2p(payer, payee, amount)) == expected
        if expected == "MANUAL_REVIEW":
            self.in_review.append((self.intent.id, payer, payee, amount))

    def pay_invoice(self, payer, payee, amount):
        self.act(operations.create, **invoice(payee, amount))
        expected = self.model.reserve(payer, amount, may_review=False)
        if expected == "AUTHORIZED":
            self.act(invoices.confirm, self.intent.id, from_account=payer)
            self.model.post(payer, payee, amount)
        else:
            with pytest.raises(Refusal, check=lambda refusal: refusal.code == expected):
                self.act(invoices.confirm, self.intent.id, from_account=payer)

    def withdraw(self, payer, _, amount):
        amount, token = amount // 2 + POST_FEE, self.chance.choice(["payout_ok", "payout_decline"])
        expected = self.model.reserve(payer, amount)
        assert self.act(operations.create, **payout(payer, amount, token)) == expected
        if expected == "AUTHORIZED":
            self.at_bank.append((payer, amount, token))

    def run_worker(self, *_):
        drain()
        for payer, amount, token in self.at_bank:
            if token == "payout_ok":
                self.model.post(payer, "bank", amount)
            else:
                self.model.void(payer, amount)
        self.at_bank.clear()

    def review(self, *_):
        if self.in_review:
            intent_id, payer, payee, amount = self.in_review.pop()
            if payer in self.model.frozen or self.chance.random() < 0.5:
                self.act(operations.reject, intent_id, reason="No")
                self.model.void(payer, amount)
            else:
                self.act(operations.approve, intent_id, reason="Yes")
                self.model.post(payer, payee, amount)

    def freeze_one(self, payer, *_):
        for account in self.model.frozen:
            self.wallets.freeze(account, "ACTIVE")
        self.model.frozen = {self.wallets.freeze(payer)["id"]}

    def fold(self, *_):
        folding.sweep(2)


STEPS = [Run.top_up, Run.transfer] * 3 + [Run.pay_invoice, Run.withdraw] * 2
STEPS += [Run.run_worker, Run.review, Run.freeze_one, Run.fold]


@pytest.mark.parametrize("seed", [1, 2])
def test_the_ledger_agrees_with_a_model_of_it(shop, wallets, sandbox, clock, monkeypatch, seed):
    clock.move_to("2030-06-01T12:00:00+00:00")
    chance = random.Random(seed)
    monkeypatch.setattr(folding, "random", chance)
    run = Run(wallets, chance)

    for _ in range(120):
        chance.choice(STEPS)(run, *chance.sample(run.accounts, 2), chance.randint(3, 900))
        read_balances(accounts := list(Account.objects.all()))
        assert sum(account.balance for account in accounts) == 0
        for account in (account for account in accounts if account.id in run.accounts):
            balance = run.model.balance[account.id]
            assert account.balances == (balance, balance - run.model.reserved[account.id])

    assert sandbox.books.paid_out() == run.model.balance["bank"]
    assert breaches() == []
