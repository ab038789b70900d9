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


def bearer_token(header: str) -> str:
    scheme, _, token = header.strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
