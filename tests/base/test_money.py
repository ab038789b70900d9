import pytest

from payments.base import money


@pytest.mark.parametrize(
    ("amount", "currency", "locale", "shown"),
    [
        (3000, "EUR", "en", "€30.00"),
        (123456, "EUR", "fr", "1 234,56 €"),
        (-5, "EUR", "en", "-€0.05"),
        (3000, "JPY", "en", "¥3,000"),
        (3005, "KWD", "en", "KWD 3.005"),
        (3000, "ISK", "en", "ISK 3,000"),
        (3005, "IQD", "en", "IQD 3.005"),  # Three decimals in ISO 4217, and none in Babel.
        (3000, "DEM", "en", "DEM 30.00"),  # Withdrawn.
    ],
)
def test_an_amount_shows_with_its_currencys_decimals(amount, currency, locale, shown):
    assert money.display(amount, currency, locale).split() == shown.split()
