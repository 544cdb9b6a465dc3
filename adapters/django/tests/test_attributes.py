import json
import math
import pickle
from datetime import date
from decimal import Decimal
from unittest import mock

from django.conf import settings
from django.contrib import auth
from django.test import override_settings

from sojourn_django import record_second_factor
from sojourn_django.client.transport import Transport

from .case import Browser, Case, call, configured, new_session, patch, record_of, recorded_calls


class DecimalSerializer:
    def dumps(self, value):
        return str(value["value"]).encode()

    def loads(self, data):
        return {"value": Decimal(data.decode())}


class PickleSerializer:
    dumps, loads = staticmethod(pickle.dumps), staticmethod(pickle.loads)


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
            self.assertAnswer(self.client.run(view), 200, sets_cookie=True)
        self.assertEqual([item.get("intent") for item in calls], [None, "save"])
        self.assertEqual(calls[1]["set"], {"django:cart": [1, 2], "django:flag": True})
        self.assertEqual(calls[1]["remove"], ["django:gone"])

    def test_values_come_back_as_with_djangos_engines(self):
        values = [None, "", 2**70, 1.0, math.inf, "x\ud83dy", "é\0", [], {"a": None}, {"$django": None}, (1,), {1: 2}]
        for value in [*values, json.loads("[" * 40 + "]" * 40)]:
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
        for value in [object(), "x" * 40_000, "x" * 500_000]:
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

    def test_keys_come_back_as_with_djangos_engines(self):
        values = {17: 1, None: 2, 1.5: 3, "": 4, "$key:17": 5, "x\ud83d": 6}
        self.client.run(lambda request: request.session.update(values))
        self.assertEqual(self.client.run(lambda request: dict(request.session)).result, json.loads(json.dumps(values)))

    @override_settings(SESSION_SERIALIZER="tests.test_attributes.PickleSerializer")
    def test_a_serializer_that_pickles_keeps_every_type(self):
        values = {17: {17: 2}, "17": Decimal("1.10"), (1, 2): date(2020, 1, 2), "raw": b"\xff"}
        self.client.run(lambda request: request.session.update(values))
        self.assertEqual(self.client.run(lambda request: dict(request.session)).result, values)
        self.client.run(lambda request: request.session.pop(17))
        self.assertEqual((self.client.read(17), self.client.read("17")), ("absent", Decimal("1.10")))

    @override_settings(SESSION_SERIALIZER="tests.test_attributes.PickleSerializer")
    def test_a_write_signs_every_value_with_the_new_secret_key(self):
        self.client.store(price=Decimal(1))
        with override_settings(SECRET_KEY="the new key", SECRET_KEY_FALLBACKS=[settings.SECRET_KEY]):
            self.client.store(other=1)
        with override_settings(SECRET_KEY="the new key"):
            self.assertEqual(self.client.read("price"), Decimal(1))

    def test_an_unreadable_value_empties_the_session_and_keeps_nobody_from_logging_in(self):
        for damage in ({"limits": {"$django": "not signed"}}, {"_session_expiry": "soon"}, {"_session_expiry": [1]}):
            for next_step in (lambda: None, lambda: self.client.store(a=1), lambda: self.client.run(auth.logout)):
                self.client.log_in(self.user)
                patch(self.client.token, **damage)
                self.assertIsNone(self.client.user())
                next_step()
                self.assertIsNone(self.client.user())
                self.assertAnswer(self.client.log_in(self.user), 200, sets_cookie=True)
                self.assertEqual(self.client.user(), self.user.pk)

    def test_a_full_session_keeps_nobody_from_logging_in(self):
        for values in ({"ballast": "x" * 65_450}, {f"seen{i}": 1 for i in range(255)}):
            browser = Browser()
            self.assertAnswer(browser.store(a=1, **values), 200, sets_cookie=True)
            self.assertAnswer(browser.log_in(self.user), 200, sets_cookie=True)
            self.assertEqual(browser.user(), self.user.pk)

    def test_a_save_whose_answer_is_lost_does_not_overwrite_a_newer_one(self):
        self.client.store(step=1)
        send, lost = Transport.send, []

        def lose_the_first_answer(transport, method, path, body, deadline):
            answer = send(transport, method, path, body, deadline)
            if path.endswith("commit") and not lost:
                lost.append(answer)
                patch(self.client.token, step=3)
                raise ConnectionResetError
            return answer

        with mock.patch.object(Transport, "send", lose_the_first_answer):
            self.assertEqual(self.client.store(step=2).status_code, 200)
        self.assertEqual(self.client.read("step"), 3)
