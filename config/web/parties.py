"""Says on whose behalf a request comes, so that the process can be shared fairly between them.

It grants nothing: the view still checks the key or the token.
"""

from dataclasses import dataclass
from wsgiref.types import WSGIEnvironment

from config.web import timeouts
from payments.api.authentication import bearer_token
from payments.base import ids
from payments.merchants import operations as merchants
from payments.providers.models import Provider
from payments.sessions.models import Session

_MAX_REMEMBERED = 10_000
_MAX_KEY_LENGTH = 200


@dataclass(frozen=True, slots=True)
class Lookup:
    """A key or an id whose merchant has to be read from the database."""

    kind: str
    value: str

    def run(self) -> str | None:
        """The party, which is remembered: keys, sessions and providers never change merchant."""
        with timeouts.applied():
            party = self._find()
        if party:
            if len(_remembered) >= _MAX_REMEMBERED:
                _remembered.clear()
            _remembered[self] = party
            if self.kind != "provider":
                _merchants.add(party)
        return party

    def _find(self) -> str | None:
        if self.kind == "key":
            key = merchants.authenticate(self.value)
            return key.merchant_id if key else None
        model = Session if self.kind == "session" else Provider
        merchant = model.objects.filter(id=self.value).values_list("merchant_id", flat=True).first()
        # Anyone can post a notification, so they do not come out of the merchant's own share.
        return f"notifications:{merchant}" if merchant and model is Provider else merchant


_remembered: dict[Lookup, str] = {}
_merchants: set[str] = set()


def of(environ: WSGIEnvironment) -> str | Lookup:
    """The party, or how to find it out."""
    first, _, rest = environ["PATH_INFO"].removeprefix("/").partition("/")
    match first:
        case "v1":
            lookup = _key_lookup(environ)
        case "checkout" | "return":
            lookup = Lookup("session", ids.clean(rest.partition("/")[0]) or "")
        case "notify":
            lookup = Lookup("provider", ids.clean(rest) or "")
        case "admin":
            return "login" if rest.startswith("login") else "staff"
        case "readyz" | "metrics" | "static":
            return str(first)
        case _:
            return "strangers"
    return _remembered.get(lookup, lookup) if lookup.value else "strangers"


def sole_merchant() -> str | None:
    """The merchant, if this process has only ever served one."""
    return _merchants.copy().pop() if len(_merchants) == 1 else None


def forget(environ: WSGIEnvironment) -> None:
    """For a key that was refused: once revoked, it must not use up its merchant's share."""
    _remembered.pop(_key_lookup(environ), None)


def _key_lookup(environ: WSGIEnvironment) -> Lookup:
    return Lookup("key", bearer_token(environ.get("HTTP_AUTHORIZATION", ""))[:_MAX_KEY_LENGTH])
