"""`reconcile` and `recover` with providers whose look-ups read a record's state, not a key."""

import pytest

from ops import sweeps
from tests.support.driving import drain, step
from tests.support.fakes.payplug import OPTIONS
from tests.support.operating import breaches, run
from tests.support.shop import card, gift

CARDS = {
    "stripe": ("pm_ok", "pm_generic_decline", {}),
    "payplug": ("card_ok", "card_card_declined", {"provider_options": OPTIONS}),
}


@pytest.mark.parametrize("rig", CARDS, indirect=True)
def test_a_restored_backup_catches_up_and_then_reconciles(bare_shop, square, rig, back_up):
    shop, (good, declined, options) = bare_shop, CARDS[rig.name]
    shop.add_provider("gifts", "gift_card", square.settings, driver="square")
    shop.add_provider("cards", "card", rig.settings, driver=rig.name)

    def pay(token, **terms):
        return shop.pay(
            gift(square.books.issue(3000), amount=3000), card(token, **options), **terms
        )

    held, on_the_page = pay(good, capture="manual"), pay(None)
    drain()
    paid, failed = pay(good), pay(declined)
    step()
    canceled = pay(good, capture="manual")
    restore = back_up()
    drain()
    for session in (held, on_the_page, canceled):
        shop.post(f"/v1/sessions/{session['id']}/cancel")
    drain()
    assert run("reconcile", "--rate=10000").output.endswith(
        "0 differ, 0 not checked, 0 in progress.\n"
    )
    restore()

    ran = run("recover", "--rate=10000")
    assert not ran.error, ran.output
    run("recover", "--resume")
    sweeps.sweep(100)
    drain()

    ends = [shop.reload(it) for it in (paid, failed, held, on_the_page, canceled)]
    assert [it["amount_captured"] + it["amount_to_return"] for it in ends] == [10000, 0, 0, 0, 0]
    assert (square.books.taken(), rig.books.taken(), breaches()) == (3000, 7000, [])
    ran = run("reconcile", "--rate=10000")
    assert not ran.error, ran.output


def test_an_absent_operation_at_payplug_is_not_taken_for_an_outage(bare_shop, payplug, back_up):
    bare_shop.add_provider("cards", "card", payplug.settings, driver="payplug")
    bare_shop.pay(card("card_ok", provider_options=OPTIONS))
    back_up()()
    assert not run("recover").error
