from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from outbox.db.units import Unit
from outbox.models import Try
from payments.api.views import MerchantViewSet
from payments.base.errors import not_found
from webhooks import deliveries, endpoints
from webhooks.models import Endpoint
from webhooks.serializers import (
    DeliveryFilters,
    DeliverySerializer,
    EndpointChanges,
    EndpointFilters,
    EndpointSerializer,
    EndpointWithSecretSerializer,
    NewEndpoint,
    Redelivery,
    Rotation,
)


class Endpoints(MerchantViewSet):
    serializer_class = EndpointSerializer
    filters = EndpointFilters

    @extend_schema(request=NewEndpoint, responses={201: EndpointWithSecretSerializer})
    def create(self, request: Request) -> Response:
        """Adds an endpoint. Keep its `secret`: no other call shows it."""
        wanted = self.read(NewEndpoint)
        return self.perform(
            lambda unit: endpoints.create(unit, self.merchant_id, **wanted),
            shape=EndpointWithSecretSerializer,
            status=201,
        )

    def list(self, request: Request) -> Response:
        return self.page(self.get_queryset())

    def retrieve(self, request: Request, id: str) -> Response:
        return self.answer(self.get_object())

    @extend_schema(request=EndpointChanges)
    def partial_update(self, request: Request, id: str) -> Response:
        changes = self.read(EndpointChanges)
        return self.perform(lambda unit: endpoints.update(self._lock(unit), **changes))

    @extend_schema(responses={200: EndpointSerializer})
    def destroy(self, request: Request, id: str) -> Response:
        """Deliveries that are still waiting are not sent."""
        return self.perform(lambda unit: endpoints.delete(unit, self._lock(unit)))

    @extend_schema(request=Rotation, responses=EndpointWithSecretSerializer)
    @action(detail=True, methods=["post"], url_path="rotate-secret")
    def rotate_secret(self, request: Request, id: str) -> Response:
        """Makes a new secret, and shows it. The old one signs too, until the overlap ends."""
        wanted = self.read(Rotation)
        return self.perform(
            lambda unit: endpoints.rotate_secret(unit, self._lock(unit), **wanted),
            shape=EndpointWithSecretSerializer,
        )

    @extend_schema(request=Redelivery)
    @action(detail=True, methods=["post"])
    def redeliver(self, request: Request, id: str) -> Response:
        """Sends one event again, or else the deliveries that failed."""
        wanted = self.read(Redelivery)
        return self.perform(lambda unit: deliveries.redeliver(unit, self._lock(unit), **wanted))

    @extend_schema(parameters=[DeliveryFilters], responses=DeliverySerializer(many=True))
    @action(detail=True)
    def deliveries(self, request: Request, id: str) -> Response:
        """What was sent to this endpoint, newest first, with every try."""
        endpoint = self.get_object()
        wanted = self.read_query(DeliveryFilters)
        log = deliveries.log(endpoint, wanted.get("status", "")).prefetch_related(
            Prefetch("tries", Try.objects.order_by("id"))
        )
        if event_id := wanted.get("payload__event"):
            log = log.filter(key=deliveries.key(endpoint, event_id))  # This one has an index.
        return self.page(log, shape=DeliverySerializer, filters=DeliveryFilters)

    def get_queryset(self) -> QuerySet[Endpoint]:
        return super().get_queryset().filter(status__in=endpoints.KEPT)

    def get_object(self) -> Endpoint:
        if endpoint := self.get_queryset().filter(id=self.object_id).first():
            return endpoint
        raise not_found("webhook endpoint")

    def _lock(self, unit: Unit) -> Endpoint:
        return endpoints.lock(unit, self.merchant_id, self.object_id)
