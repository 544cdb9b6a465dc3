"""django-hijack, and views of an application's own."""

from django.contrib import auth
from django.contrib.auth.models import User

from sojourn_django import devices, record_second_factor

from .case import Browser, Case, call, configured, new_user, record_of


def switch(request, user):
    auth.login(request, user)


class ImpersonationTests(Case):
    def setUp(self):
        super().setUp()
        self.target = new_user()
        self.client.log_in(self.user)

    def hijack(self, user):
        self.assertAnswer(self.client.post("/hijack/acquire/", {"user_pk": user.pk}), 302, sets_cookie=True)

    def who(self):
        record = record_of(self.client.token)
        self.assertEqual(str(self.client.user()), record["userId"])
        return int(record["userId"]), int(record.get("impersonator", 0))

    def authenticated(self, user):
        return auth.authenticate(username=user.username, password="secret")

    def test_there_and_back(self):
        self.client.run(lambda request: record_second_factor(request, "otp"))
        self.client.store(note=1)
        self.client.run(devices.log_out_others)  # An earlier revocation that spared this session does not count.
        self.hijack(self.target)
        self.assertEqual((self.who(), self.client.read("note")), ((self.target.pk, self.user.pk), "absent"))
        self.hijack(third := new_user())
        self.assertEqual(self.who(), (third.pk, self.user.pk))
        for expected in ((self.target.pk, self.user.pk), (self.user.pk, 0)):
            self.assertAnswer(self.client.post("/hijack/release/"), 302, sets_cookie=True)
            self.assertEqual(self.who(), expected)
        self.assertEqual(record_of(self.client.token)["authMethods"], ["otp"])

    def test_revoking_or_locking_either_user_ends_it(self):
        for end in (devices.log_out_user, lambda user: call("PUT", f"/v1/users/{user.pk}/lock")):
            for index in (0, 1):
                users = new_user(), new_user()
                self.client.log_in(users[0])
                self.hijack(users[1])
                end(users[index])
                self.assertIsNone(self.client.user())
                self.client.post("/hijack/release/")
                self.assertIsNone(self.client.user())

    def test_a_revocation_during_the_way_back_counts(self):
        self.hijack(self.target)
        back = self.client.run_around(lambda: devices.log_out_user(self.user), lambda r: auth.login(r, self.user))
        self.assertEqual((back.status_code, devices.log_out_user(self.user)), (403, 0))

    def test_a_second_login_as_the_target_stays_an_impersonation(self):
        self.hijack(self.target)
        self.client.log_in(self.authenticated(self.target))
        self.assertEqual(self.who(), (self.target.pk, self.user.pk))

    def test_a_staff_user_who_becomes_another_without_credentials_impersonates(self):
        self.client.run(lambda request: request.user.is_staff and switch(request, self.target))
        self.assertEqual(self.who(), (self.target.pk, self.user.pk))

    def test_a_login_with_another_users_password_is_none(self):
        for _ in range(2):
            self.client.run(lambda request: request.user.pk and switch(request, self.authenticated(self.target)))
            self.assertEqual(self.who(), (self.target.pk, 0))
            self.client.log_in(self.user)
            self.hijack(new_user())  # The second round begins in an impersonation.

    def test_a_view_that_the_setting_names(self):
        User.objects.filter(pk=self.user.pk).update(is_staff=False)
        for names, impersonator in (([], 0), ([__name__], self.user.pk), ([f"{__name__}.switch"], self.user.pk)):
            (browser := Browser()).log_in(self.user)
            self.client = browser
            with configured(IMPERSONATION_MODULES=names):
                browser.run(lambda request: request.user.pk and switch(request, self.target))
            self.assertEqual(self.who(), (self.target.pk, impersonator))
