import hmac
from collections.abc import Mapping

from rest_framework import authentication
from rest_framework.request import Request

from payments.base.errors import Code, Refusal
from payments.merchants import operations as merchants
from payments.merchants.models import ApiKey


class KeyAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        token = bearer_token(request.META.get("HTTP_AUTHORIZATION", ""))
        if token and (key := merchants.authenticate(token)):
            return None, key
        raise Refusal(
            Code.UNAUTHENTICATED, "Send a valid API key as `Authorization: Bearer <key>`."
        )


def bears(headers: Mapping[str, str], secret: str) -> bool:
    """Whether a request's bearer token is `secret`, compared in constant time."""
    offered = bearer_token(headers.get("Authorization", ""))
    return hmac.compare_digest(offered.encode(), secret.encode())


def bearer_token(header: str) -> str:
    scheme, _, token = header.strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
