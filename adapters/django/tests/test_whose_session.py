"""Which logins Django accepts."""

from django.contrib import auth
from django.test import override_settings

from sojourn_django import devices
from sojourn_django.client.api import warn_once

from .case import Browser, Case, call, configured, new_session, new_user, patch, record_of
from .runner import BLOG_KEY, SHOP_KEY


class OwnLoginTests(Case):
    def assertKeptOut(self, token):
        browser = Browser(token)
        self.assertAnswer(browser.get("/admin/"), 302)
        for helper in (devices.list_devices, devices.log_out_others, devices.log_out_everywhere):
            self.assertAnswer(browser.run(helper), 403)

    def test_a_customer_with_the_superusers_id_does_not_open_the_admin(self):
        self.client.log_in(self.user)
        for other in ({"API_KEY": SHOP_KEY}, {"API_KEY": BLOG_KEY}, {"NAMESPACE": "shop"}):
            with self.subTest(other=other):
                customer = Browser()
                with configured(**other):
                    customer.log_in(self.user)
                self.assertKeptOut(customer.token)
                with configured(**other):
                    self.assertEqual(customer.user(), self.user.pk)
        self.assertKeptOut(new_session(userId=str(self.user.pk)))
        self.assertAnswer(self.client.get("/admin/"), 200)

    def test_shared_login_ends_at_the_realm(self):
        for key, status in ((SHOP_KEY, 302), (BLOG_KEY, 200)):
            with configured(API_KEY=key):
                token = new_session(userId=str(self.user.pk))
            with configured(SHARED_LOGIN=True):
                self.assertAnswer(Browser(token).get("/admin/"), status)

    def test_a_missing_or_unreadable_login_is_not_made_up(self):
        names = (auth.SESSION_KEY, auth.BACKEND_SESSION_KEY, auth.HASH_SESSION_KEY, "_auth_sojourn_user")
        damages = [dict.fromkeys(names), {auth.SESSION_KEY: None}, {auth.SESSION_KEY: "of another type"}]
        damages += [{name: {"$django": "not signed"}} for name in names]
        for shared in (False, True):
            for damage in damages:
                with self.subTest(shared=shared, damage=damage), configured(SHARED_LOGIN=shared):
                    self.client.log_in(self.user)
                    patch(self.client.token, **damage)
                    self.assertKeptOut(self.client.token)
                    self.client.log_in(self.user)
                    self.assertEqual(self.client.user(), self.user.pk)

    def test_an_import_needs_djangos_login_or_shared_login(self):
        def imported(user, attributes):
            token = new_user().username
            call("POST", "/v1/sessions/import", {"token": token, "userId": str(user.pk), "attributes": attributes})
            return token

        self.client.log_in(self.user)
        login = record_of(self.client.token)["attributes"]
        del login["django:_auth_sojourn_user"]
        self.assertEqual(Browser(imported(self.user, login)).user(), self.user.pk)
        self.assertKeptOut(imported(new_user(), login))

        bare = imported(self.user, {})
        warn_once.cache_clear()
        with self.assertLogs("sojourn_django", "WARNING") as log:
            self.assertKeptOut(bare)
        self.assertIn('set SOJOURN["SHARED_LOGIN"] = True', log.output[0])
        with configured(SHARED_LOGIN=True):
            self.assertEqual(Browser(bare).user(), self.user.pk)


class SharedLoginTests(Case):
    def setUp(self):
        super().setUp()
        self.enterContext(configured(SHARED_LOGIN=True))

    def test_the_user_id_is_the_truth(self):
        self.client.log_in(new_user())
        copied = record_of(self.client.token)["attributes"]
        pk = self.user.pk
        for user_id, seen in [(str(pk), pk), (f"0{pk}", None), ("stranger", None), ("9" * 40, None), (None, None)]:
            with self.subTest(user_id=user_id):
                token = new_session(attributes=copied, **({"userId": user_id} if user_id else {}))
                self.assertEqual(Browser(token).user(), seen)
                self.assertIsNotNone(record_of(token))

    def test_an_unreadable_login_hides_another_applications(self):
        token = new_session(userId=str(self.user.pk), attributes={"django:_auth_user_id": {"$django": "not signed"}})
        self.assertIsNone(Browser(token).user())

    def test_an_inactive_user_is_anonymous(self):
        self.user.is_active = False
        self.user.save()
        self.assertIsNone(Browser(new_session(userId=str(self.user.pk))).user())

    def test_a_write_or_a_change_of_key_does_not_make_the_login_djangos(self):
        browser = Browser(new_session(userId=str(self.user.pk)))
        browser.run(lambda request: (request.session.update({"a": 1}), request.session.cycle_key()))
        self.assertEqual((browser.user(), record_of(browser.token)["attributes"]), (self.user.pk, {"django:a": 1}))
        with configured(SHARED_LOGIN=False):
            self.assertIsNone(browser.user())

    @override_settings(AUTHENTICATION_BACKENDS=[f"django.contrib.auth.backends.{n}Backend" for n in ("Base", "Model")])
    def test_users_by_name(self):
        with configured(USER_MAPPER="sojourn_django.users.ByUsername"):
            self.client.login(username=self.user.username, password="secret")
            self.assertEqual(record_of(self.client.token)["userId"], self.user.username)
            self.assertEqual(Browser(new_session(userId=self.user.username)).user(), self.user.pk)
