"""Talks to any provider that has the connector protocol's three calls."""

import secrets
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any
from urllib.parse import quote

import orjson

from outbox import http
from payments.api import fields
from payments.api.authentication import bears
from payments.base.failures import Failure
from payments.providers import contract, replies
from payments.providers.contract import Answer, Balance, Forged, Operation, Status, Type, Unknown
from payments.providers.models import Kind

_STATUSES = {status.value: status for status in Status if status is not Status.ABSENT}
_FAILURES = {failure.value: failure for failure in Failure} | {
    "unknown_card": Failure.INVALID_TOKEN
}


class Settings(contract.Settings):
    base_url = fields.Url()
    key_lifetime_seconds = fields.Integer(min_value=0, max_value=10**9, default=86400)

    def validate_base_url(self, url: str) -> str:
        return url.rstrip("/")


class Connector(contract.Driver):
    kinds = frozenset(Kind)
    settings_shape = Settings

    @cached_property
    def _keyed_routes(self) -> set[str]:
        """The routes whose latest reply repeated its request's key."""
        return set()

    def send(self, operation: Operation) -> Answer:
        return _answer(self._call("send", "/operations", operation.key, self._body(operation)))

    def look_up(self, operation: Operation) -> Answer:
        path = f"/operations/{quote(operation.key, safe=':')}"
        reply = self._call("look_up", path, operation.key)
        if reply.get("status") == "not_found":
            if replies.text(reply.get("key")) not in ("", operation.key):
                raise Unknown("The reply says that another operation is not found.")
            return Answer(Status.ABSENT)
        return _answer(reply)

    def key_lifetime(self, operation: Operation) -> timedelta:
        return timedelta(seconds=self.settings["key_lifetime_seconds"])

    def balance(self, token: str) -> Balance | None:
        key = f"balance:{secrets.token_hex(10)}"
        reply = self._call("balance", "/balance", key, {"key": key, "token": token})
        if replies.text(reply.get("key")) not in ("", key):
            raise Unknown("The reply is about another request.")
        match reply:
            case {"status": "not_found"}:
                return None
            case {"status": "succeeded", "amount": amount, "currency": currency}:
                return replies.balance(amount, currency)
        raise Unknown("The reply is not a balance.")

    def read_notification(self, headers: Mapping[str, str], body: bytes) -> list[str]:
        if not bears(headers, self.settings["secret"]):
            raise Forged
        match replies.json_object(body):
            case {"key": str(key)}:
                return [key]
        raise Forged

    def _body(self, operation: Operation) -> dict[str, Any]:
        body: dict[str, Any] = {
            "key": operation.key,
            "type": operation.type,
            "amount": operation.amount,
            "currency": operation.currency,
            "notify_url": self.provider.notify_url,
        }
        if operation.original_key:
            body["original_key"] = operation.original_key
            body["original_reference"] = operation.original_reference
        else:
            body["token"] = operation.token
        if operation.type is Type.AUTHORIZE:
            body["return_url"], body["options"] = operation.return_url, operation.options
            if operation.locale:
                body["locale"] = operation.locale
        return body

    def _call(self, route: str, path: str, key: str, body: object = None) -> dict[str, Any]:
        """On a connection that was used before, a reply may be a late copy of an earlier one.

        Only its key can tell. So connections are kept only while the connector repeats keys, and
        what comes over one without this request's key is dropped.
        """
        keep_alive = route in self._keyed_routes
        reply = self._request(path, body, keep_alive=keep_alive)
        if reply.get("key") == key:
            self._keyed_routes.add(route)
        elif keep_alive:
            self._keyed_routes.discard(route)
            http.forget_connections()  # Or the next call on that one would get our reply.
            if route == "send":
                raise Unknown("The reply does not have this operation's key.")
            return self._request(path, body, keep_alive=False)
        return reply

    def _request(self, path: str, body: object, *, keep_alive: bool) -> dict[str, Any]:
        reply = http.request(
            "GET" if body is None else "POST",
            self.settings["base_url"] + path,
            headers={
                "Authorization": f"Bearer {self.settings['secret']}",
                "Content-Type": "application/json",
            },
            body=None if body is None else orjson.dumps(body),
            keep_alive=keep_alive,
        )
        # Not even a 404 is an answer: it may come from a proxy in front of the connector.
        if reply.status != 200:
            raise Unknown(f"The provider answered {reply.status}.", retry_after=reply.retry_after)
        return replies.json_reply(reply)


def _answer(reply: dict[str, Any]) -> Answer:
    status = _STATUSES.get(replies.text(reply.get("status")))
    if status is None:
        raise Unknown("The reply has no status that the protocol knows.")
    code = replies.text(reply.get("code"))
    answer = Answer(
        status,
        reference=replies.text(reply.get("reference")),
        failure=_FAILURES.get(code, Failure.DECLINED),
        code=code,
        action_url=replies.text(reply.get("action_url")),
        expires_at=_moment(replies.text(reply.get("expires_at"))),
        last4=replies.text(reply.get("last4")),
    )
    terms = {name: reply.get(name) for name in ("key", "amount", "currency")}
    return replies.with_terms(answer, **terms)


def _moment(text: str) -> datetime | None:
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise Unknown("The reply's expires_at is not an RFC 3339 time.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
