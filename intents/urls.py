from intents.views import FeeRules, Intents
from payments.api.views import routes

urlpatterns = routes(intents=Intents, fee_rules=FeeRules)
