from collections.abc import Callable
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from outbox.db.units import Unit
from payments.api.serializers import Input
from payments.api.views import MerchantViewSet
from payments.base import ids
from payments.events.views import ViewSetWithHistory
from payments.merchants.models import Scope
from payments.sessions import edits, inputs, loading, operations, scopes
from payments.sessions.models import Refund, Session
from payments.sessions.models.refunds import ORIGINAL
from payments.sessions.refunding import refunds
from payments.sessions.serializers import (
    DisputeSerializer,
    NewRefundSerializer,
    RefundPreviewSerializer,
    RefundSerializer,
    SessionSerializer,
    as_splits,
)

# The fields of a refund that say which legs it is of, and those that say which wallets it moves.
_OF_LEGS = ("amount", "leg_id", "allocation", "destination")
_OF_WALLETS = ("destination", "splits")


class Sessions(ViewSetWithHistory):
    serializer_class = SessionSerializer
    filters = inputs.SessionFilters
    required_scopes = {
        **dict.fromkeys(("create", "partial_update", "legs", "remove_leg"), Scope.PAYMENTS),
        **dict.fromkeys(("submit", "cancel", "capture"), Scope.PAYMENTS),
        **dict.fromkeys(("refunds", "preview_refund"), Scope.REFUNDS),
    }

    def check_further_scopes(self, body: Any) -> None:
        scopes.check_body(self.key, body, is_new=self.action == "create")

    @extend_schema(request=inputs.SessionInput)
    def create(self, request: Request) -> Response:
        """Starts a payment. With `legs` and `submit`, this one call makes all of it."""
        terms = self.read(inputs.SessionInput)
        return self.perform(
            lambda unit: operations.create(unit, self.merchant_id, **terms),
            status=201,
            reads=operations.reads_to_create(self.merchant_id, terms.get("legs", ())),
            shared=True,
        )

    def list(self, request: Request) -> Response:
        """Sessions, newest first."""
        return self.page(self.get_queryset(), prefetch=loading.attach_legs_to_show)

    def retrieve(self, request: Request, id: str) -> Response:
        """One session."""
        return self.answer(self.get_object())

    @extend_schema(request=inputs.SessionChange)
    def partial_update(self, request: Request, id: str) -> Response:
        """Changes its reference or metadata, and until it is submitted, its other terms."""
        changes = self.read(inputs.SessionChange)

        def edit(unit: Unit) -> Session:
            session = self._lock(unit)
            if changes.get("amount", session.amount) != session.amount:
                scopes.check_new_amount(self.key, session.live_legs)
            return edits.edit(unit, session, **changes)

        return self.perform(edit)

    @extend_schema(request=inputs.LegInput, responses={201: SessionSerializer})
    @action(detail=True, methods=["post"])
    def legs(self, request: Request, id: str) -> Response:
        """Adds a tender. A gift card or a wallet is debited at once, and a card after `submit`."""
        return self._on_session(operations.add_leg, self.read(inputs.LegInput), status=201)

    @extend_schema(
        parameters=[OpenApiParameter("leg", str, OpenApiParameter.PATH)],
        responses={200: SessionSerializer},
    )
    @action(detail=True, methods=["delete"], url_path="legs/(?P<leg>[^/]+)")
    def remove_leg(self, request: Request, id: str, leg: str) -> Response:
        """Removes a tender, and gives back what it took."""
        return self._on_session(operations.remove_leg, ids.clean(leg))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def submit(self, request: Request, id: str) -> Response:
        """Pays with the legs that were added."""
        return self._on_session(operations.submit, **self.read(Input))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, id: str) -> Response:
        """Stops the payment and gives everything back, unless a capture has begun."""
        return self._on_session(operations.cancel, **self.read(Input))

    @extend_schema(request=inputs.CaptureInput)
    @action(detail=True, methods=["post"])
    def capture(self, request: Request, id: str) -> Response:
        """Takes some or all of the held money from a session that is `AUTHORIZED`."""
        terms = self.read(inputs.CaptureInput)
        return self.perform(
            lambda unit: operations.capture(unit, self._lock(unit), **terms),
            key_required=not terms.get("final", True),  # A repeat would charge another parcel.
        )

    @extend_schema(request=inputs.RefundInput, responses={201: NewRefundSerializer})
    @action(detail=True, methods=["post"])
    def refunds(self, request: Request, id: str) -> Response:
        """Gives back some or all of a completed payment, to its tenders or as store credit."""
        terms = self.read(inputs.RefundInput)

        def refund(unit: Unit) -> Refund:
            session = self._lock(unit)
            shares = refunds.preview(session, **_pick(terms, *_OF_LEGS))
            own = _pick(terms, *_OF_WALLETS, "reason", "reference", "metadata")
            return refunds.request(unit, session, shares, **own)

        return self.perform(refund, serializer=NewRefundSerializer, status=201)

    @extend_schema(parameters=[inputs.RefundFilters], responses=RefundSerializer(many=True))
    @refunds.mapping.get
    def list_refunds(self, request: Request, id: str) -> Response:
        """The session's refunds, newest first."""
        return self.page(
            Refund.objects.filter(session_id=self.get_object().id),
            serializer=RefundSerializer,
            filters=inputs.RefundFilters,
            prefetch=loading.attach_parts,
        )

    @extend_schema(request=inputs.RefundInput, responses=RefundPreviewSerializer)
    @action(detail=True, methods=["post"], url_path="refunds/preview")
    def preview_refund(self, request: Request, id: str) -> Response:
        """Shows where a refund would go, and changes nothing."""
        terms, session = self.read(inputs.RefundInput), self.get_object()
        parts = refunds.preview(session, **_pick(terms, *_OF_LEGS))
        total = sum(part.amount for part in parts)
        paid_by = refunds.preview_wallets(session, total, **_pick(terms, *_OF_WALLETS))
        preview = {
            "amount": total,
            "currency": session.currency,
            "destination": terms.get("destination", ORIGINAL),
            "parts": parts,
            "splits": as_splits(paid_by),
        }
        return self.answer(preview, serializer=RefundPreviewSerializer)

    def _on_session(
        self, operation: Callable[..., Session], *args: Any, status: int = 200, **terms: Any
    ) -> Response:
        return self.perform(
            lambda unit: operation(unit, self._lock(unit), *args, **terms), status=status
        )

    def _lock(self, unit: Unit) -> Session:
        return loading.lock_one(unit, self.object_id, merchant_id=self.merchant_id)


class Refunds(MerchantViewSet):
    serializer_class = RefundSerializer
    filters = inputs.RefundFilters

    def list(self, request: Request) -> Response:
        """Refunds, newest first."""
        return self.page(self.get_queryset(), prefetch=loading.attach_parts)

    def retrieve(self, request: Request, id: str) -> Response:
        """One refund."""
        return self.answer(self.get_object())


class Disputes(MerchantViewSet):
    serializer_class = DisputeSerializer
    filters = inputs.DisputeFilters

    def list(self, request: Request) -> Response:
        """Disputes, newest first."""
        return self.page(self.get_queryset())

    def retrieve(self, request: Request, id: str) -> Response:
        """One dispute."""
        return self.answer(self.get_object())


def _pick(terms: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: terms[name] for name in names if name in terms}
