from asgiref.sync import async_to_sync
from channels.auth import login as channels_login
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.signals import user_logged_in
from django.contrib.sessions.backends.base import UpdateError
from django.test import override_settings

from sojourn_django import LoginRefused, SessionStore, devices

from .case import Browser, Case, call, configured, new_session, new_user, record_of


class LoginTests(Case):
    def test_a_login_replaces_the_session_and_keeps_the_cart(self):
        browser = Browser(headers={"User-Agent": "Firefox"})
        browser.store(cart=1, step=1)
        for _ in range(2):  # Django does not change the key when the same user logs in again.
            old = browser.token
            response = browser.run(lambda request: (request.session.pop("step", 0), auth.login(request, self.user)))
            self.assertAnswer(response, 200, sets_cookie=True)
            self.assertIsNone(record_of(old))
            self.assertEqual((browser.user(), browser.read("cart"), browser.read("step")), (self.user.pk, 1, "absent"))
        record = record_of(browser.token)
        self.assertEqual(record["userId"], str(self.user.pk))
        self.assertEqual(record["client"], {"ip": "127.0.0.1", "userAgent": "Firefox"})

    def test_a_late_tab_changes_nothing(self):
        for first_user in (None, new_user()):
            browser = Browser()
            browser.log_in(first_user) if first_user else browser.store(cart=1)
            late_tab = Browser(browser.token)
            browser.log_in(self.user)
            self.assertAnswer(late_tab.store(a=1), 200)
            self.assertAnswer(late_tab.run(lambda request: request.session.save()), 200)
            self.assertAnswer(late_tab.run(lambda request: request.session.create()), 200)
            self.assertAnswer(late_tab.run(lambda request: (auth.logout(request), request.session.save())), 200)
            self.assertEqual((browser.user(), browser.read("a")), (self.user.pk, "absent"))

    def test_save_tells_a_view_that_the_session_has_ended_since_its_read(self):
        def log_out():
            SessionStore(self.client.token).flush()

        for save in (SessionStore.save, async_to_sync(SessionStore.asave)):

            def view(request, save=save):
                request.session["state"] = "used"
                with self.assertRaises(UpdateError):
                    save(request.session)

            for begin in (lambda: self.client.store(cart=1), lambda: self.client.log_in(self.user)):
                begin()
                self.assertAnswer(self.client.run_around(log_out, view), 200)

    def test_another_user_inherits_nothing(self):
        self.client.log_in(new_user())
        self.client.store(a=1)
        self.client.log_in(self.user)
        self.assertTrue(all("_auth_" in name for name in record_of(self.client.token)["attributes"]))

    def test_nothing_carries_over_a_flush(self):
        browser = Browser(new_session(attributes={"django:a": 1, "spring:b": 2}))
        browser.run(lambda request: (request.session.flush(), auth.login(request, self.user)))
        self.assertTrue(all("_auth_" in name for name in record_of(browser.token)["attributes"]))

    def test_the_view_goes_on_with_the_values_that_carry_over(self):
        def view(request):
            cart = request.session["cart"]
            auth.login(request, self.user)
            cart.append(2)

        self.client.store(cart=[1])
        self.client.run(view)
        self.assertEqual(self.client.read("cart"), [1, 2])

        strangers = Browser(new_session(userId="stranger", attributes={"django:a": 1}))
        with configured(SHARED_LOGIN=True):
            self.assertIsNone(strangers.run(lambda r: auth.login(r, self.user) or r.session.get("a")).result)

    def test_a_refused_login_as_another_user_ends_the_first(self):
        self.client.log_in(new_user())
        token = self.client.token
        call("PUT", f"/v1/users/{self.user.pk}/lock")
        self.assertAnswer(self.client.log_in(self.user), 403, sets_cookie=True)
        self.assertEqual((record_of(token), self.client.token), (None, ""))

    def test_a_lock_fails_the_login_before_other_receivers_hear_of_it(self):
        self.client.store(cart=1)
        call("PUT", f"/v1/users/{self.user.pk}/lock")
        self.assertAnswer(self.client.log_in(self.user), 403)

        def view(request):
            with self.assertRaises(LoginRefused) as refusal:
                auth.login(request, self.user)
            return refusal.exception.code, request.user.is_authenticated

        self.assertEqual(self.client.run(view).result, ("user_locked", False))
        self.assertEqual((self.client.user(), self.client.read("cart")), (None, 1))
        self.user.refresh_from_db()
        self.assertIsNone(self.user.last_login)

    def test_the_signal_alone_is_no_login(self):
        response = self.client.run(lambda request: user_logged_in.send(None, request=request, user=self.user))
        self.assertAnswer(response, 200)

    def test_a_view_that_fails_after_the_login_logs_nobody_in(self):
        for failure in (lambda request: 1 / 0, lambda request: request.session.update({"a": object()})):
            for before in (lambda b: None, lambda b: b.store(cart=1), lambda b: b.log_in(new_user())):
                before(browser := Browser())
                self.assertAnswer(browser.run(lambda r, fail=failure: (auth.login(r, self.user), fail(r))), 500)
                self.assertEqual((browser.user(), devices.log_out_user(self.user)), (None, 0))

    def test_a_view_that_fails_after_a_second_login_leaves_the_user_logged_in(self):
        self.client.log_in(self.user)
        self.assertAnswer(self.client.run(lambda r: (auth.login(r, self.user), 1 / 0)), 500, sets_cookie=True)
        self.assertEqual(self.client.user(), self.user.pk)

    def test_a_login_that_is_put_into_a_store_counts_if_django_would_accept_it(self):
        login = {auth.SESSION_KEY: self.user.pk, auth.BACKEND_SESSION_KEY: settings.AUTHENTICATION_BACKENDS[0]}
        login[auth.HASH_SESSION_KEY] = self.user.get_session_auth_hash()
        damages = [{name: "wrong"} for name in login]
        for damage, user in [({}, self.user.pk), *((damage, None) for damage in damages)]:
            for before in (lambda b: None, lambda b: b.store(a=1), lambda b: b.log_in(new_user())):
                before(browser := Browser())
                session = browser.session
                session["cart"] = 1
                session.save()
                session.update(login | damage)
                session.save()
                browser = Browser(session.session_key)
                self.assertEqual((browser.user(), browser.read("cart")), (user, 1))
                self.assertEqual(record_of(browser.token).get("userId"), user and str(user))

    def test_the_login_of_channels(self):
        scope = {"session": SessionStore()}
        async_to_sync(channels_login)(scope, self.user)
        scope["session"].save()
        browser = Browser(scope["session"].session_key)
        self.assertEqual(len(browser.run(devices.list_devices).result), 1)

        scope = {"session": SessionStore(browser.token)}  # A socket cannot give the browser a new cookie.
        async_to_sync(channels_login)(scope, self.user)
        scope["session"].save()
        self.assertEqual(browser.user(), self.user.pk)

        scope = {"session": SessionStore(new_session())}  # A guest's session ends while the socket is open.
        scope["session"].get("cart")
        scope["session"].delete()
        async_to_sync(channels_login)(scope, self.user)
        self.assertEqual(Browser(scope["session"].session_key).user(), self.user.pk)

        call("PUT", f"/v1/users/{self.user.pk}/lock")
        with self.assertRaises(LoginRefused):
            async_to_sync(channels_login)({"session": SessionStore()}, self.user)

    def test_a_view_may_save_and_then_replace_the_session_as_allauth_does(self):
        def reload(request):
            request.session["states"] = [*request.session.get("states", []), 1]
            request.session.save()
            request.session = type(request.session)(request.session.session_key)
            request.session.modified = True

        self.assertAnswer(self.client.run(reload), 200, sets_cookie=True)
        visitor = self.client.token
        self.assertAnswer(self.client.run(lambda r: (reload(r), auth.login(r, self.user))), 200, sets_cookie=True)
        self.assertEqual((self.client.user(), self.client.read("states")), (self.user.pk, [1, 1]))
        self.assertEqual(record_of(self.client.token)["client"]["ip"], "127.0.0.1")
        self.assertAnswer(Browser(visitor).run(reload), 200)
        self.assertLessEqual(len(self.client.token), 40)  # the width of a session_key column

    def test_logout_flush_and_clear_end_the_session(self):
        for view in (auth.logout, lambda request: request.session.flush(), lambda request: request.session.clear()):
            self.client.log_in(self.user)
            token = self.client.token
            self.client.run(view)
            self.assertIsNone(record_of(token))
            self.assertIsNone(self.client.user())

    @override_settings(SESSION_COOKIE_DOMAIN=".example.org", SESSION_COOKIE_PATH="/shop/")
    def test_a_logout_deletes_the_cookie_of_the_configured_domain_and_path(self):
        self.client.log_in(self.user)
        response = self.client.run(auth.logout)
        cookie = response.cookies["sessionid"]
        self.assertEqual((cookie["max-age"], cookie["domain"], cookie["path"]), (0, ".example.org", "/shop/"))
        self.assertEqual(response["Vary"], "Cookie")

    def test_a_logout_counts_although_its_view_fails(self):
        self.client.log_in(self.user)
        token = self.client.token
        self.assertAnswer(self.client.run(lambda request: auth.logout(request) or 1 / 0), 500, sets_cookie=True)
        self.assertIsNone(record_of(token))


class ChangeOfKeyTests(Case):
    def setUp(self):
        super().setUp()
        self.client.log_in(self.user)

    def test_a_new_password_keeps_this_device_and_ends_the_others(self):
        other, late_tab = Browser(), Browser(self.client.token)
        other.log_in(self.user)

        def view(request):
            request.user.set_password("new")
            request.user.save()
            auth.update_session_auth_hash(request, request.user)

        self.assertAnswer(self.client.run(view), 200, sets_cookie=True)
        self.assertEqual((self.client.user(), other.user(), late_tab.user()), (self.user.pk, None, None))
        self.assertAnswer(late_tab.store(a=1), 200)

    def test_a_change_of_key_changes_nothing_else(self):
        policy = str(self.user.pk)
        call("PUT", f"/v1/policies/{policy}", {"idleTimeoutSeconds": 300, "absoluteTimeoutSeconds": 600})
        with configured(POLICY=policy):
            self.client.log_in(self.user)
        before = record_of(self.client.token)
        response = self.client.run(lambda request: request.session.cycle_key())
        self.assertLessEqual(response.cookies["sessionid"]["max-age"], 600)
        after = record_of(self.client.token)
        self.assertNotEqual(after["id"], before["id"])
        for name in ("policy", "idleTimeoutSeconds", "absoluteExpiresAt", "authenticatedAt", "client", "attributes"):
            self.assertEqual(after[name], before[name], name)

    def test_four_parallel_reads_while_the_secret_key_rotates(self):
        tabs, answers = [Browser(self.client.token) for _ in range(4)], []

        def open_tabs(first, *others):
            """Each request reads its session before any of them commits."""
            meanwhile = (lambda: open_tabs(*others)) if others else (lambda: None)
            answers.append(first.run_around(meanwhile, lambda request: request.user.pk))

        with override_settings(SECRET_KEY="the new key", SECRET_KEY_FALLBACKS=[settings.SECRET_KEY]):
            open_tabs(*tabs)
        self.assertEqual([(answer.status_code, answer.result) for answer in answers], [(200, self.user.pk)] * 4)
        self.assertEqual({answer.cookies["sessionid"].value for answer in answers}, {self.client.token})
        with override_settings(SECRET_KEY="the new key"):  # This request is a late one, with the cookie from before.
            self.assertEqual(self.client.user(), self.user.pk)

    def test_a_view_changes_the_key_also_while_the_secret_key_rotates(self):
        def change(request):
            request.session.cycle_key()

        for view in (change, lambda r: (r.user.pk, change(r)), lambda r: (change(r), r.user.pk)):
            self.client.log_in(self.user)
            old = self.client.token
            with override_settings(SECRET_KEY="the new key", SECRET_KEY_FALLBACKS=[settings.SECRET_KEY]):
                self.client.run(view)
                self.assertEqual((record_of(old), self.client.user()), (None, self.user.pk))

    def test_delete_and_create_give_a_new_key_unless_the_session_had_ended(self):
        def view(request):
            request.session.delete()
            request.session.create()
            request.session["b"] = 2

        self.client.store(a=1)
        old = self.client.token
        self.client.run_around(list, view)
        self.assertEqual((self.client.user(), self.client.read("a"), self.client.read("b")), (self.user.pk, 1, 2))
        self.assertIsNone(record_of(old))
        self.client.run_around(lambda: devices.log_out_user(self.user), view)
        self.assertIsNone(self.client.user())

    def test_a_write_does_not_undo_delete(self):
        self.client.run_around(list, lambda request: (request.session.delete(), request.session.update({"a": 1})))
        self.assertEqual((self.client.user(), devices.log_out_user(self.user)), (None, 0))

    def test_deleting_the_old_key_leaves_the_new_one(self):
        old = self.client.token
        self.client.run(lambda request: request.session.cycle_key())
        SessionStore().delete(old)
        SessionStore(old).delete()
        Browser(old).run(lambda request: request.session.delete())
        self.assertEqual(self.client.user(), self.user.pk)

    def test_logout_and_flush_follow_a_change_of_key_and_clear_does_not(self):
        for end, user in [
            (lambda old: Browser(old).run(auth.logout), None),
            (lambda old: Browser(old).run(lambda request: request.session.flush()), None),
            (lambda old: SessionStore(old).flush(), None),
            (lambda old: Browser(old).run(lambda request: request.session.clear()), self.user.pk),
        ]:
            self.client.log_in(self.user)
            old = self.client.token
            self.client.run(lambda request: request.session.cycle_key())
            end(old)
            self.assertEqual(self.client.user(), user)

    def test_a_change_of_key_does_not_undo_a_revocation(self):
        def view(request):
            self.assertTrue(request.user.is_authenticated)
            devices.log_out_user(self.user)
            request.session.cycle_key()

        self.assertAnswer(self.client.run(view), 200)
        self.assertEqual(devices.log_out_user(self.user), 0)

    def test_the_view_can_read_the_new_key(self):
        old = self.client.token
        key = self.client.run(lambda request: request.session.cycle_key() or request.session.session_key).result
        self.assertEqual((key, self.client.user(), record_of(old)), (self.client.token, self.user.pk, None))


class DeviceTests(Case):
    def test_listing_and_ending(self):
        self.assertAnswer(self.client.run(devices.list_devices), 403)
        self.client.log_in(self.user)
        for _ in range(101):  # more than one page
            new_session(userId=str(self.user.pk))
        listed = self.client.run(devices.list_devices).result
        self.assertEqual([device.current for device in listed], [False] * 101 + [True])

        strangers = record_of(new_session(userId="stranger"))["id"]
        for device_id, ended in [(listed[0].id, True), (listed[0].id, False), (strangers, False), ("", False)]:
            self.assertIs(self.client.run(lambda r, id=device_id: devices.log_out_device(r, id)).result, ended)
        self.assertEqual(self.client.run(devices.log_out_others).result, 100)
        new_session(userId=str(self.user.pk))
        self.assertEqual(self.client.run(devices.log_out_everywhere).result, 2)
        self.assertEqual(devices.log_out_user(self.user), 0)
        self.assertEqual(self.client.token, "")
