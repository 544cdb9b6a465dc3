"""How long a session and its cookie last."""

from datetime import UTC, datetime, timedelta

from django.test import override_settings

from sojourn_django.client.api import warn_once

from .case import Browser, Case, call, configured, new_session, record_of, recorded_calls

TWO_WEEKS = 14 * 86400


def seconds_left(token):
    return (datetime.fromisoformat(record_of(token)["expiresAt"]) - datetime.now(UTC)).total_seconds()


def times(request):
    return request.session.get_expiry_age(), (request.session.get_expiry_date() - datetime.now(UTC)).total_seconds()


class LifetimeTests(Case):
    def set_expiry(self, value):
        return self.client.run(lambda request: request.session.set_expiry(value))

    def end(self):
        return record_of(self.client.token)["expiresAt"]

    def test_it_counts_from_the_last_write(self):
        self.assertEqual(self.client.log_in(self.user).cookies["sessionid"]["max-age"], TWO_WEEKS)
        self.assertAlmostEqual(seconds_left(self.client.token), TWO_WEEKS, delta=120)
        end = self.end()
        self.assertAnswer(self.client.run(lambda request: request.user.pk), 200)
        self.assertEqual(self.end(), end)
        self.assertEqual(self.client.store(a=1).cookies["sessionid"]["max-age"], TWO_WEEKS)
        self.assertGreater(self.end(), end)

    @override_settings(SESSION_SAVE_EVERY_REQUEST=True)
    def test_saving_every_request_extends_it_and_resends_no_value(self):
        self.assertAnswer(self.client.run(lambda request: None), 200)
        self.client.store(cart=1)
        end = self.end()
        with recorded_calls() as calls:
            self.assertAnswer(self.client.run(lambda request: None), 200, sets_cookie=True)
        self.assertEqual([item.get("set") for item in calls], [None, {}])
        self.assertGreater(self.end(), end)

    def test_set_expiry_in_every_form(self):
        self.client.log_in(self.user)
        year, in_a_day = 365 * 86400, datetime.now(UTC) + timedelta(days=1)
        forms = [(600, 600), (year, year), (timedelta(hours=1), 3600), (in_a_day, 86400), (None, TWO_WEEKS)]
        for value, seconds in [*forms, (10**30, 400 * 86400)]:
            for write in (lambda value=value: self.set_expiry(value), lambda: self.client.store(a=1)):
                self.assertAlmostEqual(write().cookies["sessionid"]["max-age"], seconds, delta=120)
                self.assertAlmostEqual(seconds_left(self.client.token), seconds, delta=120)
        self.assertEqual(self.set_expiry(0).cookies["sessionid"]["max-age"], "")
        self.assertAlmostEqual(seconds_left(self.client.token), TWO_WEEKS, delta=120)

    def test_a_time_in_the_past_ends_the_session(self):
        for value in (-1, timedelta(seconds=-1)):
            self.client.log_in(self.user)
            token = self.client.token
            self.set_expiry(value)
            self.assertEqual((Browser(token).user(), record_of(token)), (None, None))

    def test_a_policy_cuts_it_and_the_times_say_so(self):
        policy = str(self.user.pk)
        call("PUT", f"/v1/policies/{policy}", {"idleTimeoutSeconds": 1800, "absoluteTimeoutSeconds": 3600})
        self.enterContext(configured(POLICY=policy))
        self.assertEqual(self.client.log_in(self.user).cookies["sessionid"]["max-age"], 3600)
        for seconds in self.client.run(times).result:
            self.assertAlmostEqual(seconds, 1800, delta=120)
        warn_once.cache_clear()
        with self.assertLogs("sojourn_django", "WARNING") as log:
            self.set_expiry(86400)
            self.set_expiry(90000)
        self.assertEqual([f"policy '{policy}' allows, and gets 1800 s" in line for line in log.output], [True])

    @override_settings(SESSION_SAVE_EVERY_REQUEST=True)
    def test_a_passive_request_extends_nothing_and_sees_the_true_time(self):
        with override_settings(SESSION_COOKIE_AGE=600):
            self.client.log_in(self.user)
        before = record_of(self.client.token)
        with configured(PASSIVE_PATHS=["/other", "/r*"]):
            self.assertAnswer(self.client.store(a=1), 200)
            self.assertEqual(self.client.read("a"), 1)
            for seconds in self.client.run(times).result:
                self.assertAlmostEqual(seconds, 600, delta=120)
            after = record_of(self.client.token)
            self.assertEqual((after["expiresAt"], after["lastSeenAt"]), (before["expiresAt"], before["lastSeenAt"]))
            self.assertAnswer(self.set_expiry(300), 200, sets_cookie=True)
            self.assertLessEqual(seconds_left(self.client.token), 301)

    def test_a_write_does_not_lengthen_another_applications_login(self):
        browser = Browser(new_session(userId=str(self.user.pk)))
        with configured(SHARED_LOGIN=True):
            self.assertAnswer(browser.store(a=1), 200)
        self.assertAlmostEqual(seconds_left(browser.token), 1800, delta=120)

    def test_an_imported_cookie_is_sent_back_as_it_came(self):
        token = f"abc/def+{self.user.username}=="
        call("POST", "/v1/sessions/import", {"token": token})
        self.client.cookies["sessionid"] = token
        self.assertEqual(self.set_expiry(0).cookies["sessionid"].coded_value, token)
