from os import environ

SECRET_KEY = "for tests only"
ALLOWED_HOSTS = ["*"]
ROOT_URLCONF = "views"
USE_I18N = False
INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth"]
AUTHENTICATION_BACKENDS = ["accounts.Backend"]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "views.hold",
]
SESSION_COOKIE_NAME = environ.get("COOKIE_NAME", "sessionid")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["stderr"]},
}

if seconds := environ.get("LIFETIME_SECONDS"):
    SESSION_COOKIE_AGE = int(seconds)

if redis_url := environ.get("STOCK_REDIS_URL"):
    CACHES = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": redis_url}}

if environ.get("STORE") == "stock":
    SESSION_ENGINE = "django.contrib.sessions.backends.cache"
elif environ.get("STORE") == "none":
    SESSION_ENGINE = "no_store"
else:
    INSTALLED_APPS.append("sojourn_django")
    SESSION_ENGINE = "sojourn_django"
    SOJOURN = {
        "URL": environ.get("SOJOURN_URL"),
        "API_KEY": environ.get("SOJOURN_API_KEY"),
        "API_KEY_FILE": environ.get("SOJOURN_API_KEY_FILE"),
        "CA_FILE": environ.get("SOJOURN_CA_FILE"),
        "TIMEOUT": environ.get("SOJOURN_TIMEOUT_SECONDS"),
        "SHARED_LOGIN": environ.get("SHARED_LOGIN"),
        "NAMESPACE": environ.get("NAMESPACE"),
        "USER_MAPPER": "mapper.Mapper",
        "PASSIVE_PATHS": ["/passive/*"],
        "IMPERSONATION_MODULES": ["views.impersonate", "views.stop_impersonating"],
    }
