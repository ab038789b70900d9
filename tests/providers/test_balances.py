from payments.providers import views

PATH = "/v1/gift-cards/balance"


def test_a_gift_cards_balance_comes_from_its_provider(shop):
    assert shop.post(PATH, {"token": "gift_3000"}) == {"amount": 3000, "currency": "EUR"}


def test_an_unknown_card_is_not_found(shop):
    assert shop.refused("POST", PATH, {"token": "nothing"}) == (404, "not_found")


def test_a_failing_provider_is_not_taken_for_an_unknown_card(shop, sandbox):
    sandbox.faults.add("error", on="balance")
    assert shop.refused("POST", PATH, {"token": "gift_3000"}) == (503, "unavailable")


def test_guessing_is_throttled_until_the_minute_is_over(shop, clock, monkeypatch):
    monkeypatch.setattr(views, "BALANCE_CHECKS_PER_MINUTE", 2)
    answers = [shop.request("POST", PATH, {"token": f"guess{n}"}) for n in range(3)]
    assert [answer.status_code for answer in answers] == [404, 404, 429]
    clock.shift(int(answers[-1]["Retry-After"]))
    assert shop.refused("POST", PATH, {"token": "guess"}) == (404, "not_found")
