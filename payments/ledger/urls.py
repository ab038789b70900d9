from payments.api.views import routes
from payments.ledger.views import Accounts, GiftCards, Limits

urlpatterns = routes(accounts=Accounts, limits=Limits, gift_cards=GiftCards)
