"""An application in one file, with its users in SQLite. Without SOJOURN_URL it is a stock instance."""

import sys
from os import environ

from django.conf import settings
from django.contrib import auth
from django.core.management import execute_from_command_line
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path

PRAGMAS = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"

options = {
    "SECRET_KEY": "for tests only",
    "ALLOWED_HOSTS": ["*"],
    "ROOT_URLCONF": __name__,
    "USE_I18N": False,
    "INSTALLED_APPS": ["django.contrib.contenttypes", "django.contrib.auth", "django.contrib.sessions"],
    "MIDDLEWARE": [
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    "DATABASES": {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": environ["DATABASE"],
            "CONN_MAX_AGE": None,
            "OPTIONS": {"timeout": 60, "transaction_mode": "IMMEDIATE", "init_command": PRAGMAS},
        }
    },
    "CACHES": {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": environ["CACHE"]}},
    "LOGGING_CONFIG": None,
    "SESSION_COOKIE_NAME": "session",
    "SESSION_ENGINE": environ["ENGINE"],
}
if url := environ.get("SOJOURN_URL"):
    options["INSTALLED_APPS"].append("sojourn_django")
    options["SESSION_ENGINE"] = "sojourn_django"
    options["SOJOURN"] = {"URL": url, "API_KEY": environ["SOJOURN_API_KEY"], "TIMEOUT": 30}
    options["SOJOURN"]["MOVE_FROM"] = environ.get("MOVE_FROM")
settings.configure(**options)
application = get_wsgi_application()


def login(request: HttpRequest) -> HttpResponse:
    auth.login(request, auth.get_user_model().objects.get_or_create(username=request.POST["username"])[0])
    return HttpResponse(status=204)


def logout(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return HttpResponse(status=204)


def change_id(request: HttpRequest) -> HttpResponse:
    request.session.cycle_key()
    return HttpResponse(status=204)


def set_value(request: HttpRequest) -> HttpResponse:
    request.session[request.POST["name"]] = request.POST["value"]
    return HttpResponse(status=204)


def me(request: HttpRequest) -> HttpResponse:
    values = {name: value for name, value in request.session.items() if name.startswith("my_")}
    return JsonResponse({"user": request.user.get_username(), "attributes": values})


urlpatterns = [path("login", login), path("logout", logout), path("change-id", change_id)]
urlpatterns += [path("set", set_value), path("me", me)]

if __name__ == "__main__":
    execute_from_command_line(sys.argv)
