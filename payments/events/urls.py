from payments.api.views import routes
from payments.events.views import Events

urlpatterns = routes(events=Events)
