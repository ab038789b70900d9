from config import settings as _paykeel

globals().update({name: value for name, value in vars(_paykeel).items() if name.isupper()})

ROOT_URLCONF = "benchmarks.plain.urls"
MIDDLEWARE = ["django.middleware.common.CommonMiddleware"]  # It sets Content-Length.
DATABASES: dict[str, object] = {
    "default": _paykeel.DATABASES["default"]
    | {"ENGINE": "django.db.backends.postgresql", "OPTIONS": {}, "CONN_MAX_AGE": None}
}
REST_FRAMEWORK = {
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "UNAUTHENTICATED_USER": None,
}
