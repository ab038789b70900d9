"""The tour. A scene tells one story through the API, and checks it against the provider's books."""

from collections.abc import Callable

from demo.scenes import checkout, split_tender, support, wallets
from demo.stage import Stage

SCENES: list[Callable[[Stage], None]] = [
    split_tender.play,
    wallets.play,
    support.play,
    checkout.play,  # Last, so that its link is still on the screen.
]
