"""What every viewset shares. A view only turns a request into one operation."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from typing import Any, ClassVar, cast

import structlog
from django.db import models
from django.db.models import QuerySet
from rest_framework import routers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from outbox.db import rows
from outbox.db.units import Unit
from payments.api import idempotency, paging, problems, scopes, throttles, waiting, wire, writes
from payments.api.authentication import KeyAuthentication
from payments.api.models import IdempotencyKey
from payments.api.schema import Schema
from payments.api.serializers import Filters, SerializerClass, read, show
from payments.base import ids
from payments.base.errors import Code, Refusal, invalid, not_found
from payments.base.text import storable
from payments.merchants.models import ApiKey, Scope

_READS = ("GET", "HEAD")


def routes(**viewsets: type["MerchantViewSet"]) -> list[Any]:
    """URL patterns under `/v1/`: `fee_rules=FeeRules` serves `/v1/fee-rules`."""
    router = routers.SimpleRouter(trailing_slash=False)
    for name, viewset in viewsets.items():
        router.register(f"v1/{name.replace('_', '-')}", viewset, basename=name)
    return router.urls


class MerchantViewSet(viewsets.GenericViewSet[Any]):
    """Serves one merchant, and shows it nothing of any other's.

    `serializer_class` is an `Output`, and names the model.
    """

    authentication_classes = (KeyAuthentication,)
    permission_classes = ()
    renderer_classes = (wire.Renderer,)
    pagination_class: type[paging.Pages] | None = paging.Pages
    metadata_class = None
    schema = Schema()
    lookup_field = "id"
    lookup_value_regex = "[^/]+"
    filters: type[Filters] = Filters
    # For each action but a GET, the scope that it needs, or several of which it needs one.
    required_scopes: ClassVar[Mapping[str, Scope | tuple[Scope, ...]]] = {}

    @property
    def key(self) -> ApiKey:
        return cast("ApiKey", self.request.auth)

    @property
    def merchant_id(self) -> str:
        return self.key.merchant_id

    @property
    def actor(self) -> str:
        return f"api:{self.key.id}"

    @property
    def object_id(self) -> str:
        """The id in the path. One that is malformed is empty, and so matches nothing."""
        return ids.clean(self.kwargs["id"]) or ""

    @cached_property
    def body(self) -> Any:
        return wire.parse(self.request.body)

    def read(self, serializer: SerializerClass) -> dict[str, Any]:
        return read(serializer, self.body)

    def read_query(self, serializer: SerializerClass) -> dict[str, Any]:
        query = self.request.query_params
        for name, values in query.lists():
            if len(values) > 1:
                raise invalid(storable(name, 100), "This parameter is given more than once.")
        return read(serializer, query.dict())

    def get_object(self) -> Any:
        return self.load(self.get_serializer_class(), self.object_id)

    def get_queryset(self) -> QuerySet[Any]:
        model: type[models.Model] = cast("Any", self.get_serializer_class()).Meta.model
        return model._default_manager.filter(merchant_id=self.merchant_id)

    def load(self, serializer: SerializerClass, object_id: str) -> Any:
        model = cast("Any", serializer).Meta.model
        where = {rows.table(model).pk: object_id, "merchant_id": self.merchant_id}
        # A session read just before an answer is recorded must not show the legs of just after.
        parts = getattr(model, "PARTS", None)
        with rows.snapshot() if parts else nullcontext():
            found = rows.first(model, **where)
            if found is None:
                raise not_found(str(model._meta.verbose_name))
            if parts:
                getattr(found, parts)
        return found

    def answer(
        self, obj: Any, *, serializer: SerializerClass | None = None, status: int = 200
    ) -> Response:
        """Shows an object, once it is at rest if the caller prefers to wait."""
        shown = serializer or self.get_serializer_class()
        obj = waiting.until_at_rest(obj, self.request.META, lambda: self.load(shown, obj.pk))
        return Response(show(shown, obj), status=status)

    def page(
        self,
        queryset: QuerySet[Any],
        *,
        serializer: SerializerClass | None = None,
        filters: type[Filters] | None = None,
        prefetch: Callable[[list[Any]], object] | None = None,
    ) -> Response:
        filters = filters or self.filters
        wanted = self.read_query(filters)
        where = {name: value for name, value in wanted.items() if name not in ("limit", "cursor")}
        any_of = where.pop("any_of", ())
        shown = partial(show, serializer or self.get_serializer_class())
        pages = cast("paging.Pages", self.paginator)
        with rows.snapshot() if prefetch else nullcontext():
            results = pages.read(
                queryset.filter(**where),
                self.request,
                prefetch=prefetch,
                show=shown,
                any_of=any_of,
                by=filters.ordered_by(where),
            )
        return self.get_paginated_response(results)

    def perform(
        self,
        operation: Callable[[Unit], models.Model],
        *,
        serializer: SerializerClass | None = None,
        status: int = 200,
        key_required: bool = False,
        reads: Sequence[rows.Statement] = (),
        shared: bool = False,
    ) -> Response:
        """Runs an operation in a unit of work, once for each idempotency key, and shows its object.

        A create (status 201) always requires a key. The operation's `reads` go with the key's.
        A create that locks no existing row may be `shared`: see `writes.run`.
        """
        key_required = key_required or status == 201
        keyed = self._keyed_request(required=key_required)
        write = writes.Write(self.actor, operation, keyed, key_required, reads)
        outcome = writes.run(write, shared=shared)
        if isinstance(outcome, IdempotencyKey):
            self.headers["Idempotent-Replayed"] = "true"
            if outcome.refusal:
                raise Refusal(**outcome.refusal)
            outcome = self.load(serializer or self.get_serializer_class(), outcome.object_id)
        if isinstance(outcome, Refusal):
            raise outcome
        structlog.contextvars.bind_contextvars(object=outcome.pk)
        return self.answer(outcome, serializer=serializer, status=status)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """Checks the scopes last, so that a call that they refuse counts against the rate limit."""
        super().initial(request, *args, **kwargs)
        if str(request.method).lower() not in self.action_map:
            return  # It gets a 405.
        scopes.require(self.key, *self.scopes_of(str(request.method), self.action))
        if request.method not in _READS and self.key.scopes is not None:
            body = None
            with suppress(Refusal):  # What is not JSON is refused when it is validated.
                body = self.body
            self.check_further_scopes(body)

    @classmethod
    def scopes_of(cls, method: str, action: str) -> tuple[Scope, ...]:
        """A key needs one of these. With none, the route is closed."""
        needed = Scope.READ if method in _READS else cls.required_scopes.get(action, ())
        return needed if isinstance(needed, tuple) else (needed,)

    def check_further_scopes(self, body: Any) -> None:
        """Requires the scopes that depend on what is asked. `body` has not been validated."""

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(response, Response) and not response.exception:
            response.data = scopes.hide_secrets(self.key, response.data)
        return super().finalize_response(request, response, *args, **kwargs)

    def check_throttles(self, request: Request) -> None:
        throttles.count_request(self.merchant_id)

    def get_exception_handler(self) -> Any:
        return problems.answer

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return wire.Renderer(), wire.Renderer.media_type

    def _keyed_request(self, *, required: bool) -> idempotency.KeyedRequest | None:
        if key := self.request.META.get("HTTP_IDEMPOTENCY_KEY", "").strip():
            path = f"{self.request.method} {self.request.path.lower()}"
            return idempotency.KeyedRequest.of(self.merchant_id, key, path=path, body=self.body)
        if required:
            detail = f"Send an {idempotency.HEADER} header, so that a retry cannot act twice."
            raise Refusal(Code.IDEMPOTENCY_KEY_REQUIRED, detail)
        return None
