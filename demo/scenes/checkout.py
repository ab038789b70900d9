"""A payment that is left open, for whoever is watching to finish in a browser."""

import requests

from demo.stage import PATIENCE_SECONDS, Stage, expect, line, title

A_DAY = 86400


def play(stage: Stage) -> None:
    title("Your turn: pay €100 on the hosted checkout")
    terms = {"reference": "order-1042", "expires_in": A_DAY, "checkout": {}}
    url = stage.post("/v1/sessions", amount=10000, currency="EUR", **terms)["checkout_url"]
    with requests.Session() as browser:
        browser.trust_env = False  # A proxy cannot reach our loopback.
        page = browser.get(url, timeout=PATIENCE_SECONDS)
    expect("Pay €100.00 by card" in page.text, "the checkout page to offer the payment")
    line("open", url)
    line("gift cards", "gift_3000 holds €30, gift_10000 covers it all, gift_0 is empty")
    line("card", "choose one on the sandbox's page: it works, asks for 3-D Secure, or is declined")
