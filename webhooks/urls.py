from payments.api.views import routes
from webhooks.views import Endpoints

urlpatterns = routes(webhook_endpoints=Endpoints)
