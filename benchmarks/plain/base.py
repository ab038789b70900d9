"""What both views do: check the key and the input, act once, and show the result."""

import hashlib
from datetime import datetime
from itertools import pairwise
from typing import Any

from django.db import transaction
from django.utils import timezone
from rest_framework import authentication, exceptions, serializers, views
from rest_framework.request import Request
from rest_framework.response import Response

from outbox.models import Entry
from payments.api.models import IdempotencyKey
from payments.base import signing
from payments.events.models import Transition
from payments.merchants.models import ApiKey


class KeyAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        digest = _digest(request.headers["Authorization"].removeprefix("Bearer "))
        try:
            return None, ApiKey.objects.get(digest=digest, revoked_at=None)
        except ApiKey.DoesNotExist:
            raise exceptions.AuthenticationFailed from None


class CreateView(views.APIView):
    authentication_classes = (KeyAuthentication,)
    input: type[serializers.Serializer[Any]]
    merchant_id: str
    now: datetime

    def create(self, asked: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def post(self, request: Request) -> Response:
        assert isinstance(request.auth, ApiKey)
        self.merchant_id, self.now = request.auth.merchant_id, timezone.now()
        fingerprint = signing.sign("idempotency", request.body).hex()
        serializer = self.input(data=request.data)
        serializer.is_valid(raise_exception=True)
        key = _digest(f"{self.merchant_id}:{request.headers['Idempotency-Key']}")[:32]
        with transaction.atomic():
            if earlier := IdempotencyKey.objects.filter(id=key).first():
                return Response({"id": earlier.object_id}, status=201)
            shown = self.create(serializer.validated_data)
            IdempotencyKey.objects.create(
                id=key, fingerprint=fingerprint, object_id=shown["id"], **self.stamp
            )
        return Response(shown, status=201)

    @property
    def stamp(self) -> dict[str, Any]:
        return {"merchant_id": self.merchant_id, "created_at": self.now}

    def history(self, subject: str, object_id: str, *statuses: str) -> list[Transition]:
        return [
            Transition(subject=subject, object_id=object_id, source=a, target=b or "", **self.stamp)
            for a, b in pairwise((None, *statuses))
        ]

    def enqueue(self, action: str, key: str, **details: Any) -> None:
        Entry.objects.create(action=action, key=key, due_at=self.now, **details, **self.stamp)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
