"""The routes that the suite in e2e/adapters drives."""

import json
from collections.abc import Callable
from os import environ
from urllib.request import urlopen

from django.conf import settings
from django.contrib import auth
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path

from accounts import user_named

# Importing the adapter wraps Django's session middleware, which would slow the other stores down.
if settings.SESSION_ENGINE == "sojourn_django":
    from sojourn_django import LoginRefused, devices, record_second_factor

View = Callable[[HttpRequest], HttpResponseBase | None]

urlpatterns: list[URLPattern] = []


def hold(get_response: View) -> View:
    """Load the session and its user, then wait until the test lets the request go on."""

    def middleware(request: HttpRequest) -> HttpResponseBase | None:
        if name := request.GET.get("hold"):
            bool(request.user.is_authenticated)
            urlopen(f"{environ['HOLD_URL']}/{name}", timeout=60).close()
        return get_response(request)

    return middleware


def route(*names: str, private: bool = False) -> Callable[[View], None]:
    """Add a view. One that returns nothing answers 204."""

    def add(view: View) -> None:
        def serve(request: HttpRequest) -> HttpResponseBase:
            if private and not request.user.is_authenticated:
                return HttpResponse(status=401)
            response = view(request)
            if request.GET.get("then") == "crash":
                raise RuntimeError("The test asked for a crash.")
            if request.GET.get("then") == "redirect":
                return redirect("/me")
            return response or HttpResponse(status=204)

        urlpatterns.extend(path(name, serve) for name in names)

    return add


@route("private", private=True)
def private(request: HttpRequest) -> HttpResponse:
    return HttpResponse(request.user.get_username(), content_type="text/plain; charset=utf-8")


@route("plain")
def plain(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok")


@route("me", "passive/me")
def me(request: HttpRequest) -> HttpResponse:
    user = request.user.get_username() or None
    attributes = {name: value for name, value in request.session.items() if name.startswith("my_")}
    return JsonResponse({"user": user, "attributes": attributes})


@route("set", "passive/set")
def set_value(request: HttpRequest) -> None:
    request.session[request.POST["name"]] = json.loads(request.POST["value"])


@route("remove")
def remove(request: HttpRequest) -> None:
    request.session.pop(request.POST["name"], None)


@route("append")
def append(request: HttpRequest) -> None:
    request.session[request.POST["name"]].append(json.loads(request.POST["value"]))


@route("id")
def session_id(request: HttpRequest) -> HttpResponse:
    return HttpResponse(request.session.session_key or "")


@route("set-unserializable")
def set_unserializable(request: HttpRequest) -> None:
    request.session[request.POST["name"]] = lambda: None


@route("stream")
def stream(request: HttpRequest) -> StreamingHttpResponse:
    request.session[request.POST["name"]] = json.loads(request.POST["value"])
    return StreamingHttpResponse(["first\n", "last\n"])


@route("login")
def login(request: HttpRequest) -> HttpResponse | None:
    user = auth.authenticate(request, username=request.POST["username"], password=request.POST["password"])
    if not user:
        return HttpResponse(status=401)
    try:
        auth.login(request, user)
    except LoginRefused as refusal:
        if refusal.code == "session_limit":
            return HttpResponse(status=409)
        raise
    if "seconds" in request.POST:
        request.session.set_expiry(int(request.POST["seconds"]))
    return None


@route("impersonate", private=True)
def impersonate(request: HttpRequest) -> None:
    impersonator = request.user.get_username()
    auth.login(request, user_named(request.POST["username"]))
    request.session["impersonator"] = impersonator


@route("stop-impersonating", private=True)
def stop_impersonating(request: HttpRequest) -> HttpResponse | None:
    if "impersonator" not in request.session:
        return HttpResponse(status=401)
    return auth.login(request, user_named(request.session["impersonator"]))


@route("logout")
def logout(request: HttpRequest) -> None:
    auth.logout(request)


@route("destroy")
def destroy(request: HttpRequest) -> None:
    request.session.flush()


@route("logout-and-set")
def logout_and_set(request: HttpRequest) -> None:
    auth.logout(request)
    request.session[request.POST["name"]] = json.loads(request.POST["value"])


@route("second-factor")
def second_factor(request: HttpRequest) -> HttpResponse | None:
    try:
        record_second_factor(request, request.POST["method"])
    except PermissionDenied:
        return HttpResponse(status=401)
    request.session["my_verified"] = True
    return None


@route("remember-cookie")
def remember_cookie(request: HttpRequest) -> None:
    request.session["my_header"] = request.headers.get("Cookie", "")


@route("change-id", private=True)
def change_id(request: HttpRequest) -> None:
    request.session.cycle_key()


@route("timeout")
def timeout(request: HttpRequest) -> None:
    request.session.set_expiry(int(request.POST["seconds"]))


@route("devices", private=True)
def list_devices(request: HttpRequest) -> HttpResponse:
    found = devices.list_devices(request)
    listed = [{"id": d.id, "current": d.current, "ip": d.ip, "userAgent": d.user_agent} for d in found]
    return JsonResponse(listed, safe=False)


@route("logout-others", private=True)
def logout_others(request: HttpRequest) -> None:
    devices.log_out_others(request)


@route("logout-everywhere", private=True)
def logout_everywhere(request: HttpRequest) -> None:
    devices.log_out_everywhere(request)
