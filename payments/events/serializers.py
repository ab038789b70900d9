from typing import Any

from rest_framework import serializers

from payments.api import fields
from payments.api.paging import BAD_CURSOR
from payments.api.serializers import Input, Timestamp


class TransitionSerializer(serializers.Serializer[Any]):
    object = serializers.CharField(source="object_id")
    to = serializers.CharField(source="target")
    reason = serializers.CharField(allow_blank=True)
    actor = serializers.CharField()
    created_at = Timestamp()

    def get_fields(self) -> dict[str, Any]:
        source = serializers.CharField(source="source", allow_null=True)
        declared = super().get_fields()
        return {"object": declared.pop("object"), "from": source, **declared}


class HistorySerializer(serializers.Serializer[Any]):
    results = TransitionSerializer(many=True)


class EventSerializer(serializers.Serializer[Any]):
    """Only describes events: they are stored as the JSON that is sent."""

    id = serializers.CharField()
    type = serializers.CharField()
    timestamp = Timestamp()

    def get_fields(self) -> dict[str, Any]:
        return {**super().get_fields(), "data": fields.Document(help_text="The object as it was.")}


class FeedSerializer(serializers.Serializer[Any]):
    results = EventSerializer(many=True)
    cursor = serializers.CharField()


class FeedQuery(Input):
    cursor = serializers.RegexField(
        r"^[0-9]{1,18}$",
        default="",
        allow_blank=True,
        help_text="From the last answer. Without it, the feed starts at the oldest event kept.",
        error_messages={"invalid": BAD_CURSOR},
    )
    limit = serializers.IntegerField(min_value=1, max_value=1000, default=100)
