"""The parts of Django that rest on sessions."""

import asyncio

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib import auth, messages
from django.core.management import call_command
from django.test import AsyncRequestFactory, Client, override_settings
from django.views.debug import ExceptionReporter

from sojourn_django import SessionStore, Unavailable, arecord_second_factor, devices
from sojourn_django.middleware import SessionMiddleware

from .case import Browser, Case, call, configured, new_session, new_user, outage, record_of
from .site import work


class DjangoTests(Case):
    def test_the_test_client(self):
        client = Client()
        session = client.session
        session["cart"] = 1
        session.save()
        self.assertTrue(client.login(username=self.user.username, password="secret"))
        self.assertEqual((client.get("/admin/").status_code, client.session["cart"]), (200, 1))
        token = client.session.session_key
        client.logout()
        self.assertIsNone(record_of(token))
        client.force_login(self.user)
        self.assertEqual(auth.get_user(client), self.user)

    def test_the_admin_with_csrf_checks(self):
        for in_session in (False, True):
            with self.subTest(in_session=in_session), override_settings(CSRF_USE_SESSIONS=in_session):
                browser = Browser(enforce_csrf_checks=True)
                form = {"username": self.user.username, "password": "secret", "next": "/admin/"}
                self.assertEqual(browser.post("/admin/login/", form).status_code, 403)
                form["csrfmiddlewaretoken"] = str(browser.get("/admin/login/").context["csrf_token"])
                page = browser.post("/admin/login/", form, follow=True)
                self.assertContains(page, "Site administration")
                self.assertEqual(browser.post("/admin/logout/", form).status_code, 403)
                token, form = browser.token, {"csrfmiddlewaretoken": str(page.context["csrf_token"])}
                self.assertContains(browser.post("/admin/logout/", form), "Logged out")
                self.assertIsNone(record_of(token))

    @override_settings(CSRF_USE_SESSIONS=True)
    def test_a_second_click_after_the_first_passes_the_csrf_check(self):
        first = Browser(enforce_csrf_checks=True)
        form = {"username": self.user.username, "password": "secret", "next": "/admin/"}
        form["csrfmiddlewaretoken"] = str(first.get("/admin/login/").context["csrf_token"])
        second = Browser(first.token, enforce_csrf_checks=True)
        self.assertAnswer(first.post("/admin/login/", form), 302, sets_cookie=True)
        self.assertAnswer(second.post("/admin/login/", form), 302, sets_cookie=True)
        page = second.get("/admin/")
        self.assertContains(page, "Site administration")
        self.assertEqual(len(second.run(devices.list_devices).result), 1)
        token, form = second.token, {"csrfmiddlewaretoken": str(page.context["csrf_token"])}
        self.assertContains(second.post("/admin/logout/", form), "Logged out")
        self.assertIsNone(record_of(token))

    def test_a_double_click_without_a_session_cookie_is_one_device(self):
        policy = str(self.user.pk)
        timeouts = {"idleTimeoutSeconds": 300, "absoluteTimeoutSeconds": 600}
        call("PUT", f"/v1/policies/{policy}", timeouts | {"maxSessionsPerUser": 1, "onLimit": "reject"})
        self.enterContext(configured(POLICY=policy))

        def click_twice():
            first, second = Browser(enforce_csrf_checks=True), Browser(enforce_csrf_checks=True)
            form = {"username": self.user.username, "password": "secret", "next": "/admin/"}
            form["csrfmiddlewaretoken"] = str(first.get("/admin/login/").context["csrf_token"])
            second.cookies["csrftoken"] = first.cookies["csrftoken"].value
            return [first, second], [browser.post("/admin/login/", form).status_code for browser in (first, second)]

        for kept in (0, 1):
            clicks, statuses = click_twice()
            self.assertEqual(statuses, [302, 302])
            self.assertNotEqual(clicks[0].token, clicks[1].token)
            self.assertEqual(len(clicks[kept].run(devices.list_devices).result), 1)
            self.assertEqual(click_twice()[1], [403, 403])  # Another browser meets the limit.
            clicks[kept].run(auth.logout)
        self.assertEqual(click_twice()[1], [302, 302])

    def test_the_admins_logout_follows_a_change_of_key(self):
        self.client.log_in(self.user)
        late_tab = Browser(self.client.token, enforce_csrf_checks=True)
        form = {"csrfmiddlewaretoken": str(late_tab.get("/admin/").context["csrf_token"])}
        self.client.run(lambda request: request.session.cycle_key())
        self.assertAnswer(late_tab.get("/admin/logout/"), 302)
        self.assertAnswer(late_tab.post("/admin/logout/"), 403)
        self.assertAnswer(late_tab.post("/admin/password_change/", form), 302)
        self.assertEqual(self.client.user(), self.user.pk)
        self.assertAnswer(late_tab.post("/admin/logout/", form), 302, sets_cookie=True)
        self.assertIsNone(record_of(self.client.token))

    def test_a_logout_counts_although_the_view_replaces_the_session(self):
        def view(request):
            auth.logout(request)
            request.session = SessionStore()
            request.session["a"] = 1

        self.client.log_in(self.user)
        token = self.client.token
        self.assertEqual(self.client.run(view)["Cache-Control"], "no-store")
        self.assertEqual((record_of(token), self.client.read("a")), (None, 1))

    def test_an_error_report_holds_neither_token_nor_key(self):
        self.client.log_in(self.user)
        token, key = self.client.token, self.user.username
        attempts = [SessionStore.load, SessionStore.flush, lambda session: session.exists(session.session_key)]
        attempts += [SessionStore.delete, lambda _: SessionStore().save(), lambda _: devices.log_out_user(new_user())]
        with configured(API_KEY=key):
            for attempt in attempts:
                try:
                    attempt(SessionStore(token))
                except Unavailable as error:
                    frames = ExceptionReporter(None, None, error, error.__traceback__.tb_next).get_traceback_frames()
                    self.assertNotRegex(repr([frame["vars"] for frame in frames]), f"{token}|{key}")
                else:
                    self.fail("The key was accepted.")

    @override_settings(MESSAGE_STORAGE="django.contrib.messages.storage.session.SessionStorage")
    def test_a_message_outlives_the_logout_and_shows_once(self):
        self.client.log_in(self.user)
        self.client.run(lambda request: (auth.logout(request), messages.info(request, "Goodbye")))
        for expected in (["Goodbye"], []):
            shown = self.client.run(lambda request: [str(message) for message in messages.get_messages(request)])
            self.assertEqual(shown.result, expected)
        self.assertNotIn("userId", record_of(self.client.token))

    def test_clearsessions_leaves_live_sessions(self):
        token = new_session()
        call_command("clearsessions")
        self.assertIsNotNone(record_of(token))

    def test_an_outage_is_a_503_that_keeps_the_cookie(self):
        def swallow(request):
            with self.assertRaises(Unavailable):
                request.session.get("a")

        self.client.log_in(self.user)
        with outage():
            self.assertAnswer(self.client.run(lambda request: None), 200)
            self.assertAnswer(Browser().store(a=1), 503)
            self.assertAnswer(Browser().log_in(self.user), 503)
            for view in (swallow, auth.logout, lambda request: request.session.flush(), devices.list_devices):
                self.assertAnswer(self.client.run(view), 503)
            with override_settings(CSRF_USE_SESSIONS=True):  # Here a middleware reads the session, not the view.
                self.assertAnswer(self.client.run(lambda request: None), 503)
        self.assertEqual(self.client.user(), self.user.pk)


class AsyncTests(Case):
    async def arun(self, function):
        work.set(function)
        return await self.async_client.get("/arun")

    async def test_a_visit(self):
        await self.arun(lambda request: request.session.aset("cart", 1))
        await self.arun(lambda request: auth.alogin(request, self.user))
        await self.arun(lambda request: request.session.acycle_key())
        await self.arun(lambda request: request.session.aset_expiry(60))
        await self.arun(lambda request: arecord_second_factor(request, "otp"))
        token = self.async_client.cookies["sessionid"].value
        self.assertEqual(record_of(token)["idleTimeoutSeconds"], 60)
        self.assertEqual(record_of(token)["authMethods"], ["otp"])
        self.assertEqual((await self.arun(lambda request: request.auser())).result, self.user)
        self.assertEqual((await self.arun(lambda request: request.session.aget("cart"))).result, 1)
        self.assertEqual(len((await self.arun(devices.alist_devices)).result), 1)
        with outage():
            self.assertAnswer(await self.arun(auth.alogout), 503)
            with override_settings(CSRF_USE_SESSIONS=True):
                self.async_client.raise_request_exception = False
                self.assertAnswer(await self.arun(auth.alogout), 503)
        await self.arun(auth.alogout)
        self.assertIsNone(record_of(token))
        self.assertAnswer(await self.arun(lambda request: arecord_second_factor(request, "otp")), 403)

    async def test_the_test_client_and_another_applications_login(self):
        await self.async_client.aforce_login(self.user)
        self.assertEqual((await self.arun(lambda request: request.auser())).result, self.user)
        self.async_client.cookies["sessionid"] = await sync_to_async(new_session)(userId=str(self.user.pk))
        with configured(SHARED_LOGIN=True):
            self.assertEqual((await self.arun(lambda request: request.auser())).result, self.user)

    async def test_a_logout_counts_although_the_browser_leaves(self):
        async def view(request):
            await request.session.aflush()
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

        request = AsyncRequestFactory().get("/")
        token = request.COOKIES[settings.SESSION_COOKIE_NAME] = new_session()
        with self.assertRaises(asyncio.CancelledError):
            await asyncio.create_task(SessionMiddleware(view)(request))
        self.assertIsNone(record_of(token))
