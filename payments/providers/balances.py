"""Asks what a gift card holds, while the caller waits."""

from outbox.handlers import Verdict
from payments.base.errors import Code, Refusal, not_found
from payments.base.failures import Failure
from payments.providers import drivers, tries, web_calls
from payments.providers.contract import Balance
from payments.providers.models import Provider


def check(provider: Provider, token: str) -> Balance:
    """It moves no money, so it needs no outbox entry. The caller throttles it."""
    driver = drivers.of(provider)
    with web_calls.limited(provider):
        result = tries.check_balance(driver, token)
    if result.verdict is not Verdict.DONE:
        raise Refusal(Code.UNAVAILABLE, f"{provider.name} gave no balance. {result.detail}")
    if result.answer is Failure.EXPIRED_CARD:
        detail = "This gift card has expired."
        raise Refusal(Code.NOT_FOUND, detail, field="token", failure_code=result.answer)
    if not isinstance(result.answer, Balance):
        raise not_found("gift card", field="token")
    return result.answer
