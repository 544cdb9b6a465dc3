"""record_second_factor, and django-otp."""

import django_otp
from django.contrib import auth
from django.contrib.auth.signals import user_logged_in
from django.test import modify_settings
from django_otp.plugins.otp_static.models import StaticDevice

from sojourn_django import SojournError, devices, record_second_factor

from .case import Browser, Case, new_user, record_of


def record_otp(request):
    record_second_factor(request, "otp")


class RecordTests(Case):
    def test_it_changes_the_key_and_keeps_the_rest(self):
        self.client.log_in(self.user)
        self.client.store(cart=1)
        old = self.client.token
        self.assertAnswer(self.client.run(record_otp), 200, sets_cookie=True)
        self.assertEqual((record_of(old), record_of(self.client.token)["authMethods"]), (None, ["otp"]))
        self.assertEqual((self.client.user(), self.client.read("cart")), (self.user.pk, 1))

    def test_it_may_follow_the_login_in_one_request(self):
        self.client.store(cart=1)
        second_click = Browser(self.client.token)
        for browser in (self.client, second_click):
            browser.run(lambda request: (auth.login(request, self.user), record_otp(request)))
        self.assertEqual(record_of(second_click.token)["authMethods"], ["otp"])
        self.assertEqual((second_click.user(), second_click.read("cart")), (self.user.pk, 1))

    def test_it_needs_a_live_login(self):
        self.assertAnswer(self.client.run(record_otp), 403)
        self.client.store(cart=1)
        self.assertAnswer(self.client.run(record_otp), 403)
        self.client.log_in(self.user)
        self.assertAnswer(self.client.run_around(lambda: devices.log_out_user(self.user), record_otp), 403)
        self.assertEqual(devices.log_out_user(self.user), 0)

    def test_a_bad_method_is_an_error(self):
        self.client.log_in(self.user)
        response = self.client.run(lambda request: record_second_factor(request, "not a name"))
        self.assertAnswer(response, 500)
        self.assertIsInstance(response.exc_info[1], SojournError)
        self.assertIn("authMethods", str(response.exc_info[1]))


@modify_settings(MIDDLEWARE={"append": "django_otp.middleware.OTPMiddleware"})
class DjangoOtpTests(Case):
    """A has the device. B knows only the password."""

    def setUp(self):
        super().setUp()
        self.device = StaticDevice.objects.create(user=self.user)

    def ways_to_verify(self):
        def by_form(browser):
            self.device.token_set.create(token="123456")
            form = {"otp_device": self.device.persistent_id, "otp_token": "123456"}
            self.assertAnswer(browser.post("/otp", form), 302, sets_cookie=True)

        def mark(request):
            django_otp.login(request, self.device)

        return {
            "LoginView": by_form,
            "django_otp.login": lambda browser: browser.run(mark),
            "then record": lambda browser: browser.run(lambda request: (mark(request), record_otp(request))),
            "record first": lambda browser: browser.run(lambda request: (record_otp(request), mark(request))),
        }.items()

    def is_verified(self, browser):
        return browser.run(lambda request: request.user.is_verified()).result

    def methods(self, browser):
        return record_of(browser.token).get("authMethods")

    def test_each_way_records_the_method(self):
        for way, verify in self.ways_to_verify():
            with self.subTest(way=way):
                browser = Browser()
                browser.log_in(self.user)
                verify(browser)
                self.assertEqual((self.methods(browser), self.is_verified(browser)), (["otp"], True))
                token = browser.token
                browser.run(lambda request: django_otp.login(request, self.device))
                self.assertEqual(browser.token, token)

    def test_a_form_with_password_and_token_records_the_method(self):
        form = {"username": self.user.username, "password": "secret", "otp_token": "123456"}
        form["otp_device"] = self.device.persistent_id
        for path in ("/otp", "/otp-admin/login/"):
            for _ in range(2):  # INSTALLED_APPS decides whether django-otp or the adapter hears of a login first.
                browser = Browser()
                for _ in range(2):  # The second login finds the device in the session.
                    self.device.token_set.create(token="123456")
                    self.assertAnswer(browser.post(path, form), 302, sets_cookie=True)
                    self.assertEqual((self.methods(browser), self.is_verified(browser)), (["otp"], True))
                self.assertEqual(devices.log_out_user(self.user), 1)
                user_logged_in.receivers.reverse()

    def test_no_method_is_recorded_for_a_user_who_is_not_verified(self):
        unconfirmed = StaticDevice.objects.create(user=self.user, confirmed=False)

        def as_another_user(request):
            request.user = new_user()  # as authentication by a header does
            django_otp.login(request, StaticDevice.objects.create(user=request.user))

        for view in (
            as_another_user,
            lambda request: django_otp.login(request, unconfirmed),
            lambda request: (django_otp.login(request, self.device), auth.login(request, new_user())),
            lambda request: (django_otp.login(request, self.device), 1 / 0),
        ):
            browser = Browser()
            browser.log_in(self.user)
            browser.run(view)
            self.assertEqual((self.methods(browser), self.is_verified(browser)), (None, False))

    def test_sharing_the_cookie_from_before_the_login_verifies_nobody(self):
        for way, verify in self.ways_to_verify():
            for made_up in (False, True):
                for b_is_first in (False, True):
                    with self.subTest(way=way, made_up=made_up, b_is_first=b_is_first):
                        a = Browser("a-made-up-cookie-of-" + self.user.username[:9] if made_up else None)
                        if not made_up:
                            a.store(cart=1)
                        b = Browser(a.token)
                        if b_is_first:
                            b.log_in(self.user)
                        a.log_in(self.user)
                        verify(a)
                        if not b_is_first:
                            b.log_in(self.user)
                            self.assertEqual(b.user(), self.user.pk)
                        self.assertEqual((self.is_verified(a), self.is_verified(b)), (True, False))

    def test_sharing_the_password_only_cookie_verifies_nobody(self):
        for way, verify in self.ways_to_verify():
            with self.subTest(way=way):
                a = Browser()
                a.log_in(self.user)
                b = Browser(a.token)
                verify(a)
                self.assertEqual((self.is_verified(a), b.user()), (True, None))
                b.log_in(self.user)
                self.assertEqual((b.user(), self.is_verified(b)), (self.user.pk, False))
                self.assertNotIn("authMethods", record_of(b.token))

    def test_a_verified_cookie_that_was_replaced_verifies_no_login(self):
        def change_password(request):
            request.user.set_password(self.user.username)
            request.user.save()
            auth.update_session_auth_hash(request, request.user)

        for replace in (change_password, lambda request: (auth.logout(request), auth.login(request, self.user))):
            a = Browser()
            a.log_in(self.user)
            a.run(lambda request: django_otp.login(request, self.device))
            b = Browser(a.token)
            a.run(replace)
            self.user.refresh_from_db()
            b.log_in(self.user)
            self.assertEqual((b.user(), self.is_verified(b)), (self.user.pk, False))
