"""Applications that subclass Django's middleware or this engine, or that only name the engine."""

import asyncio
import pickle
import subprocess
import sys
from types import ModuleType
from unittest import mock

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.middleware import SessionMiddleware
from django.contrib.sessions.models import Session
from django.test import RequestFactory, override_settings

from sojourn_django import SessionStore, devices

from .case import Browser, Case, outage, record_of, recorded_calls


class CallsSuper(SessionMiddleware):
    def process_response(self, request, response):
        response = super().process_response(request, response)
        response["Seen"] = "yes"
        return response


class ReplacesBoth(SessionMiddleware):
    def process_request(self, request):
        request.session = self.SessionStore(request.COOKIES.get("sessionid"))

    def process_response(self, request, response):
        if request.session.modified and not request.session.is_empty() and response.status_code < 500:
            request.session.save()
            response.set_cookie("sessionid", request.session.session_key)
        return response


class SecondCookie(SessionMiddleware):
    def process_request(self, request):
        request.second_session = self.SessionStore(request.COOKIES.get("second"))

    def process_response(self, request, response):
        return response


def with_middleware(*names):
    return override_settings(MIDDLEWARE=[*names, *settings.MIDDLEWARE[1:]])


class MiddlewareTests(Case):
    def test_a_visit_under_each_middleware(self):
        choices = [[f"{__name__}.CallsSuper"], [f"{__name__}.ReplacesBoth"]]
        choices += [["sojourn_django.middleware.SessionMiddleware", f"{__name__}.SecondCookie"]]
        for names in choices:
            with self.subTest(names), with_middleware(*names):
                browser = Browser()
                browser.store(cart=1)
                browser.log_in(self.user)
                browser.run(lambda request: request.session.cycle_key())
                self.assertEqual((browser.user(), browser.read("cart")), (self.user.pk, 1))
                with outage():
                    self.assertAnswer(browser.store(cart=2), 503)
                token = browser.token
                browser.run(auth.logout)
                self.assertAnswer(Browser().run(lambda request: (auth.login(request, self.user), 1 / 0)), 500)
                self.assertEqual((record_of(token), devices.log_out_user(self.user)), (None, 0))

    def test_a_late_write_sets_no_cookie_under_a_subclass(self):
        for name in ("CallsSuper", "ReplacesBoth"):
            with with_middleware(f"{__name__}.{name}"):
                (browser := Browser()).store(cart=1)
                late_tab = Browser(browser.token)
                browser.log_in(self.user)
                self.assertNotIn("sessionid", late_tab.store(cart=2).cookies)

    def test_a_tests_helper_may_answer_with_anything(self):
        for answer in (None, mock.Mock()):
            request = RequestFactory().get("/")
            self.assertIs(SessionMiddleware(lambda _, answer=answer: answer)(request), answer)
            request.session["a"] = 1
            request.session.save()
            self.assertEqual(SessionStore(request.session.session_key)["a"], 1)

    def test_only_the_cookie_of_a_live_session_is_among_the_cookies(self):
        """Wagtail ends a page's password with the browser only if it finds no session cookie."""

        def has_cookie(request):
            return "sessionid" in request.COOKIES

        self.assertIs(self.client.run(has_cookie).result, False)
        self.client.store(cart=1)
        self.assertIs(self.client.run(has_cookie).result, True)
        self.client.log_in(self.user)
        with recorded_calls() as calls:
            self.assertEqual(
                self.client.run(lambda request: (has_cookie(request), request.user.pk)).result, (True, self.user.pk)
            )
        self.assertEqual(len(calls), 1)
        self.assertIs(self.client.run(lambda request: (request.session.flush(), has_cookie(request))[1]).result, True)
        self.client.log_in(self.user)
        SessionStore().delete(self.client.token)
        self.assertIs(self.client.run(has_cookie).result, False)
        self.assertIs(
            self.client.run(
                lambda request: (request.session.update({"a": 1}), request.session.save(), has_cookie(request))[2]
            ).result,
            False,
        )

    def test_the_cookies_need_no_session_outside_the_session_middleware_or_in_a_second_one(self):
        self.client.log_in(self.user)
        with outage(), with_middleware(settings.MIDDLEWARE[0], f"{__name__}.CallsSuper"):
            response = Browser(self.client.token).run(lambda request: None)
            self.assertEqual((response.status_code, "sessionid" in response.wsgi_request.COOKIES), (200, True))
            self.assertAnswer(Browser(self.client.token).run(lambda request: "sessionid" in request.COOKIES), 503)

    def test_other_uses_of_the_cookies_call_nobody(self):
        self.client.store(cart=1)
        self.client.cookies["theme"] = "dark"

        async def on_the_event_loop(request):
            return "sessionid" in request.COOKIES

        def look(request):
            copied = pickle.loads(pickle.dumps(request.COOKIES))
            return "theme" in request.COOKIES, copied, asyncio.run(on_the_event_loop(request))

        with recorded_calls() as calls:
            result = self.client.run(look).result
        self.assertEqual((result, calls), ((True, {"sessionid": self.client.token, "theme": "dark"}, True), []))

    def test_a_subclass_of_the_store(self):
        class Store(SessionStore):
            def get_session_cookie_age(self):
                return 600

        engine = ModuleType("own_engine")
        engine.SessionStore = Store
        with mock.patch.dict(sys.modules, own_engine=engine), override_settings(SESSION_ENGINE="own_engine"):
            self.assertEqual(self.client.log_in(self.user).cookies["sessionid"]["max-age"], 600)
        self.assertEqual(record_of(self.client.token)["idleTimeoutSeconds"], 600)

    @override_settings(SESSION_ENGINE="django.contrib.sessions.backends.db", SOJOURN=None)
    def test_another_engine_is_left_alone(self):
        self.assertNotIn("Cache-Control", self.client.log_in(self.user))
        self.assertEqual((Session.objects.get().pk, self.client.user()), (self.client.token, self.user.pk))
        self.user.delete()

    def test_two_settings_are_enough(self):
        program = """if True:
            import sys, django
            from django.conf import settings
            from django.http import HttpResponse
            from django.test import Client
            from django.urls import path
            settings.configure(
                SECRET_KEY="x", ALLOWED_HOSTS=["*"], ROOT_URLCONF=__name__,
                MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware"],
                SESSION_ENGINE="sojourn_django", SOJOURN={"URL": sys.argv[1], "API_KEY": "dev"},
            )
            django.setup()
            urlpatterns = [path("", lambda request: HttpResponse(request.session.setdefault("a", 1)))]
            response = Client().get("/")
            print(response["Cache-Control"], response.cookies["sessionid"].value)
        """
        command = [sys.executable, "-c", program, settings.SOJOURN["URL"]]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        cache_control, token = done.stdout.split()
        self.assertEqual((cache_control, record_of(token)["attributes"]), ("no-store", {"django:a": 1}))
        self.assertIn("sojourn.W006", done.stderr)
