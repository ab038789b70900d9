"""Every list, in the order and under the headings of the sidebar."""

from backoffice.pages import intents, ledger, restored, sessions, set_up, staff, work
from backoffice.records import Records

SECTIONS: dict[str, list[type[Records]]] = {
    "": [work.DeadLetters, work.Outbox, work.DestinationHealth, restored.OnHold],
    "Money": [
        sessions.Sessions,
        sessions.Refunds,
        intents.Intents,
        ledger.Accounts,
        ledger.Entries,
        ledger.GiftCards,
    ],
    "Set-up": [
        set_up.Merchants,
        set_up.ApiKeys,
        set_up.Providers,
        set_up.Endpoints,
        set_up.FeeRules,
        set_up.Limits,
    ],
    "People": [staff.Staff, staff.StaffActions],
}
