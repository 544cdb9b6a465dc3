import json
import math
from datetime import timedelta
from decimal import Decimal

from django.contrib import auth
from django.test import override_settings

from sojourn_django import AttributeRejected, SessionStore, record_second_factor
from sojourn_django.config import warn_once

from .case import Browser, Case, call, configured, new_session, record_of, recorded_calls


class DecimalSerializer:
    def dumps(self, value):
        return str(value["value"]).encode()

    def loads(self, data):
        return {"value": Decimal(data.decode())}


class AttributeTests(Case):
    def test_no_session_until_something_is_stored(self):
        with recorded_calls() as calls:
            self.assertEqual(self.client.read("cart"), "absent")
            self.assertAnswer(self.client.run(lambda request: request.session.cycle_key()), 200)
            self.assertAnswer(self.client.run(lambda request: request.session.clear()), 200)
            self.assertAnswer(self.client.run(auth.logout), 200)
        self.assertEqual(calls, [])

    def test_a_page_reads_once_and_writes_only_what_changed(self):
        self.client.store(cart=[1], same=1, gone=2, flag=1)

        def view(request):
            request.session["cart"].append(2)
            request.session.update({"same": 1, "flag": True})
            del request.session["gone"]

        with recorded_calls() as calls:
            self.assertAnswer(self.client.run(view), 200)
        self.assertEqual([item.get("intent") for item in calls], [None, "save"])
        self.assertEqual(calls[1]["set"], {"django:cart": [1, 2], "django:flag": True})
        self.assertEqual(calls[1]["remove"], ["django:gone"])

    @override_settings(SESSION_SAVE_EVERY_REQUEST=True)
    def test_saving_every_request_only_slides(self):
        self.client.store(cart=1)
        with recorded_calls() as calls:
            self.assertAnswer(self.client.run(lambda request: None), 200)
        self.assertEqual([item.get("touch") for item in calls], [True])

    def test_values_come_back_as_with_djangos_engines(self):
        values = [None, "", 2**70, 1.0, math.inf, "x\ud83dy", "é\0", [], {"a": None}, {"$django": None}, (1,), {1: 2}]
        for value in values:
            with self.subTest(value=ascii(value)):
                self.client.store(value=value)
                self.assertEqual(ascii(self.client.read("value")), ascii(json.loads(json.dumps(value))))

    @override_settings(SESSION_SERIALIZER="tests.test_attributes.DecimalSerializer")
    def test_another_serializer_reads_only_what_django_signed(self):
        self.client.store(price=Decimal("1.10"), name="plain")
        self.assertEqual(self.client.read("price"), Decimal("1.10"))
        self.assertEqual(record_of(self.client.token)["attributes"]["django:name"], "plain")
        with override_settings(SECRET_KEY="another"):
            self.assertEqual(self.client.read("price"), "absent")

    def test_a_bad_value_fails_with_its_name_and_changes_nothing(self):
        self.client.store(ballast="x" * 40_000)
        before = record_of(self.client.token)["attributes"]
        for value in [object(), "x" * 40_000, "x" * 500_000, json.loads("[" * 40 + "]" * 40)]:
            with self.subTest(value=str(value)[:20]):
                response = self.client.store(good=1, culprit=value)
                self.assertAnswer(response, 500)
                self.assertRegex(str(response.exc_info[1]), "^The session attribute '(django:)?culprit'")
                self.assertEqual(record_of(self.client.token)["attributes"], before)

    def test_other_namespaces_are_neither_shown_nor_changed(self):
        browser = Browser(new_session(attributes={"spring:a": 1, "django:b": 2, "shop:c": 3}))
        with configured(NAMESPACE="shop"):
            self.assertEqual(browser.run(lambda request: dict(request.session)).result, {"c": 3})
            browser.run(lambda request: request.session.clear())
        self.assertEqual(record_of(browser.token)["attributes"], {"spring:a": 1, "django:b": 2})

    def test_a_failed_request_saves_nothing(self):
        self.client.store(cart=1)
        self.assertAnswer(self.client.run(lambda request: request.session.update({"cart": 2}) or 1 / 0), 500)
        self.assertEqual(self.client.read("cart"), 1)

    def test_a_view_can_ask_for_a_key(self):
        for ask in ("save", "create", "cycle_key"):
            with self.subTest(ask):
                browser = Browser()
                response = browser.run(lambda r, ask=ask: getattr(r.session, ask)() or r.session.session_key)
                self.assertEqual(record_of(response.result)["attributes"], {})
                self.assertEqual(browser.token, response.result)

    def test_no_event_holds_a_value(self):
        self.client.store(note="a private note")
        self.client.log_in(self.user)
        self.client.run(lambda request: auth.update_session_auth_hash(request, self.user))
        self.client.run(lambda request: record_second_factor(request, "otp"))
        self.client.store(note="another private note")
        self.client.run(auth.logout)
        without_middleware = Browser()
        without_middleware.force_login(self.user)
        without_middleware.logout()
        events = json.dumps(call("GET", f"/v1/users/{self.user.pk}/events"))
        self.assertIn("django:_auth_user_hash", events)
        self.assertNotIn(self.user.get_session_auth_hash(), events)
        self.assertNotIn("private note", events)

    def test_only_login_stores_a_user(self):
        session = SessionStore()
        session[auth.SESSION_KEY] = str(self.user.pk)
        with self.assertRaisesMessage(AttributeRejected, "login()"):
            session.save()


class ExpiryTests(Case):
    def set_expiry(self, value):
        return self.client.run(lambda request: request.session.set_expiry(value))

    def test_set_expiry_changes_only_the_idle_timeout(self):
        self.client.log_in(self.user)
        token, before = self.client.token, record_of(self.client.token)
        for value, seconds in [(60, 60), (10**30, 1800), (90, 90), (None, 1800)]:
            self.set_expiry(value)
            after = record_of(token)
            self.assertEqual(after["idleTimeoutSeconds"], seconds)
            self.assertEqual(after["absoluteExpiresAt"], before["absoluteExpiresAt"])

    def test_the_cookie_lasts_until_the_deadline_or_the_browser_closes(self):
        self.assertAlmostEqual(self.client.store(a=1).cookies["sessionid"]["max-age"], 43200, delta=120)
        self.assertEqual(self.set_expiry(0).cookies["sessionid"]["max-age"], "")
        self.assertAlmostEqual(self.set_expiry(timedelta(hours=1)).cookies["sessionid"]["max-age"], 3600, delta=120)

    def test_a_date_does_not_slide(self):
        token = new_session(attributes={"django:a": 1, "django:_session_expiry": "2020-01-01T00:00:00+00:00"})
        self.assertEqual(Browser(token).read("a"), "absent")
        self.assertIsNone(record_of(token))

    def test_two_weeks_are_cut_with_one_warning(self):
        warn_once.cache_clear()
        with self.assertLogs("sojourn_django", "WARNING") as log:
            Browser().store(a=1)
            self.client.store(a=1)
        self.assertEqual(len(log.output), 1)
        self.assertIn("policy 'default', and gets 1800 s", log.output[0])
        self.assertEqual(record_of(self.client.token)["idleTimeoutSeconds"], 1800)

    def test_an_imported_cookie_is_sent_back_as_it_came(self):
        token = f"abc/def+{self.user.username}=="
        call("POST", "/v1/sessions/import", {"token": token})
        self.client.cookies["sessionid"] = token
        self.assertEqual(self.set_expiry(0).cookies["sessionid"].coded_value, token)
