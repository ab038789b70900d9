"""PayPlug's addresses, lists and errors."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from payments.base.failures import Failure
from payments.providers.contract import Unknown
from payments.providers.drivers import rest
from payments.providers.drivers.refusals import Refused
from payments.providers.drivers.rest import Document

API_VERSION = "2019-08-06"
PAYMENTS = "/v1/payments"
_MAX_PAGES = 20


class Api(rest.Client):
    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings, {"PayPlug-Version": API_VERSION}, _read_refusal)

    def listed(
        self, path: str, *, since: datetime | None = None, **query: int
    ) -> Iterator[Document]:
        """A list's records. It may stop once all that remain are older than `since`."""
        for number in range(_MAX_PAGES):
            page = self.get(path, **query)
            records = rest.records(page.get("data"))
            yield from records
            if not page.get("has_more") or (since and _ends_before(records, since)):
                return
            if type(page.get("page", number)) is not int:
                raise Unknown("The reply's page has no number.")
            query["page"] = page.get("page", number) + 1
        raise rest.TooMany


def payment_path(payment_id: object) -> str:
    return f"{PAYMENTS}/{rest.identifier(payment_id, 'pay_')}"


def refund_path(payment_id: object, refund_id: object) -> str:
    return f"{payment_path(payment_id)}/refunds/{rest.identifier(refund_id)}"


def _ends_before(records: list[Document], since: datetime) -> bool:
    """Whether later pages are all older. PayPlug promises no order, so the page must show it."""
    times = [time for record in records if (time := rest.moment(record.get("created_at")))]
    if not times or len(times) < len(records):
        return False
    return times == sorted(times, reverse=True) and times[-1] < min(times[0], since)


def _read_refusal(body: Document) -> Refused | None:
    """PayPlug's errors have no code. The nearest thing is the name of the field at fault."""
    if not isinstance(body.get("message"), str):
        return None
    details = body.get("details")
    field = rest.word(next(iter(details), None)) if isinstance(details, dict) else ""
    failure = Failure.INVALID_TOKEN if field == "payment_method" else Failure.DECLINED
    return Refused(f"invalid_{field}" if field else "refused", failure)
