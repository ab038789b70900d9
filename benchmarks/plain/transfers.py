import json
from typing import Any

from django.db.models import F
from rest_framework import serializers

from benchmarks.plain.base import CreateView
from intents.models import FeeRule, Intent
from intents.serializers import IntentSerializer
from payments.base import ids
from payments.events.models import Event, Transition
from payments.ledger.models import Account, LedgerEntry, Limit, Transfer
from webhooks.models import Endpoint


class TransferInput(serializers.Serializer[Any]):
    channel = serializers.ChoiceField(["INTERNAL_P2P"])
    amount = serializers.IntegerField(min_value=1)
    currency = serializers.CharField(max_length=3)
    from_account = serializers.CharField(source="from_account_id")
    to_account = serializers.CharField(source="to_account_id")


class Transfers(CreateView):
    input = TransferInput

    def create(self, asked: dict[str, Any]) -> dict[str, Any]:
        intent = Intent(status="SETTLED", settled_at=self.now, **asked, **self.stamp)
        scope = {"merchant_id": self.merchant_id, "currency": intent.currency}
        rule = FeeRule.objects.get(channel=intent.channel, **scope)
        intent.pre_fee = rule.fee_on(intent.amount)
        fee = {"rule": rule.id, "timing": rule.timing, "account": rule.to_account_id}
        intent.fees = [fee | {"amount": intent.pre_fee}]

        wallets = Account.objects.select_for_update(no_key=True).filter(**scope).order_by("id")
        locked = wallets.in_bulk([intent.from_account_id, intent.to_account_id])
        payer, payee = locked[intent.from_account_id], locked[intent.to_account_id]
        over = Limit.objects.filter(tier=payer.tier, max_amount__lt=intent.paid, **scope)
        if payer.folded - payer.reserved < intent.paid or over.exists():
            raise serializers.ValidationError("The payer is refused.")
        payer.folded -= intent.paid
        payee.folded += intent.amount
        payer.save(update_fields=["folded"])
        payee.save(update_fields=["folded"])

        intent.save(force_insert=True)
        self._post(intent, {payee.id: intent.amount, rule.to_account_id: intent.pre_fee})
        statuses = ("CREATED", "VALIDATED", "AUTHORIZED", "SETTLED")
        Transition.objects.bulk_create(self.history(intent.id, intent.id, *statuses))
        shown = IntentSerializer(intent).data
        self._announce(shown)
        # Last, so that the row that every transfer shares is locked as briefly as can be.
        Account.objects.filter(id=rule.to_account_id).update(folded=F("folded") + intent.pre_fee)
        return shown

    def _post(self, intent: Intent, credits: dict[str, int]) -> None:
        common = {"currency": intent.currency, "source": intent.id, **self.stamp}
        transfers = Transfer.objects.bulk_create(
            Transfer(
                from_account_id=intent.from_account_id,
                to_account_id=account_id,
                amount=amount,
                status="POSTED",
                **common,
            )
            for account_id, amount in credits.items()
        )
        LedgerEntry.objects.bulk_create(
            LedgerEntry(account_id=account_id, transfer=each, amount=sign * each.amount, **common)
            for each in transfers
            for account_id, sign in ((each.from_account_id, -1), (each.to_account_id, 1))
        )

    def _announce(self, shown: dict[str, Any]) -> None:
        head = {"id": ids.new("evt"), "type": "intent.settled"}
        about = {"object_id": shown["id"], "subject": shown["id"]}
        payload = json.dumps({**head, "data": shown})
        Event.objects.create(payload=payload, **head, **about, **self.stamp)
        for endpoint in Endpoint.objects.filter(merchant_id=self.merchant_id, status="ACTIVE"):
            self.enqueue(
                "MERCHANT_WEBHOOK",
                f"webhook:{head['id']}:{endpoint.id}",
                destination=endpoint.id,
                subject=shown["id"],
                payload={"event": head["id"]},
            )
