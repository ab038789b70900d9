from unittest.mock import patch

from intents import steps
from tests.support.driving import drain
from tests.support.wallets import Wallets, payout


def test_a_payout_whose_last_answer_cannot_be_recorded_goes_to_review(shop, settings):
    settings.OUTBOX_RETRY_SCHEDULE = []
    wallets = Wallets(shop)
    sent = wallets.start(payout(wallets.open(5000), 1000))
    with patch.object(steps, "settle", side_effect=RuntimeError):
        drain()

    assert shop.reload(sent)["review_reason"] == "outcome_unknown"
    assert shop.event_types()[-1] == "intent.review_required"
