from typing import Any

import orjson
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from outbox.db import rows
from payments.api.serializers import show
from payments.api.views import MerchantViewSet
from payments.events import feed
from payments.events.models import Transition
from payments.events.serializers import FeedQuery, FeedSerializer, HistorySerializer


class Events(MerchantViewSet):
    serializer_class = extend_schema_serializer(many=False)(FeedSerializer)
    filters: Any = FeedQuery
    pagination_class = None

    def list(self, request: Request) -> Response:
        """Every event, oldest first. A reader that follows `cursor` misses none."""
        query = self.read_query(FeedQuery)
        after = int(query["cursor"]) if query["cursor"] else None
        payloads, cursor = feed.read(self.merchant_id, after=after, limit=query["limit"])
        results = [orjson.Fragment(payload) for payload in payloads]
        return Response({"results": results, "cursor": str(cursor)})


class ViewSetWithHistory(MerchantViewSet):
    @extend_schema(responses=HistorySerializer)
    @action(detail=True)
    def history(self, request: Request, id: str) -> Response:
        """Every change of status, oldest first."""
        transitions = rows.select(Transition, subject=self.get_object().pk)
        return Response(show(HistorySerializer, {"results": transitions}))
