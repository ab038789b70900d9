"""The staff's pages: their look, and the throttle on their login."""

from datetime import timedelta

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
LOGIN_URL, LOGIN_REDIRECT_URL = "admin:login", "admin:index"
SESSION_COOKIE_AGE = 12 * 3600

# By name and address together. By address alone, one person behind a proxy would lock out all.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False  # Or trying again would prolong it for ever.
AXES_RESET_ON_SUCCESS = True
AXES_USERNAME_CALLABLE = "backoffice.login.throttled_name"
AXES_CLIENT_IP_CALLABLE = "backoffice.login.throttled_address"
AXES_LOCKOUT_CALLABLE = "backoffice.login.locked_out"
AXES_DISABLE_ACCESS_LOG = True  # It would grow for ever. Failed attempts go with their cool-off.
AXES_ENABLE_ADMIN = AXES_VERBOSE = False

_TEAL = "f0fdfa ccfbf1 99f6e4 5eead4 2dd4bf 14b8a6 0f766e 115e59 134e4a 0f3d3a 042f2e"

UNFOLD = {
    "SITE_TITLE": "Paykeel",
    "SITE_HEADER": "Paykeel",
    "SITE_SYMBOL": "sailing",
    "SITE_URL": None,
    "STYLES": ["/static/backoffice/backoffice.css"],
    "SCRIPTS": ["/static/backoffice/backoffice.js"],
    "SITE_FAVICONS": [{"rel": "icon", "href": "data:,"}],
    "LOGIN": {"form": "backoffice.login.LoginForm"},
    "SIDEBAR": {"navigation": "backoffice.pages.sidebar"},
    "COLORS": {
        "primary": {
            str(weight): f"#{colour}"
            for weight, colour in zip([50, *range(100, 1000, 100), 950], _TEAL.split(), strict=True)
        }
    },
}
