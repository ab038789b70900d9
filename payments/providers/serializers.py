from typing import Any

from rest_framework import serializers

from payments.api import fields
from payments.api.serializers import Input


class BalanceInput(Input):
    token = fields.Text()
    provider = fields.Text(required=False)


class BalanceSerializer(serializers.Serializer[Any]):
    amount = serializers.IntegerField()
    currency = serializers.CharField()
