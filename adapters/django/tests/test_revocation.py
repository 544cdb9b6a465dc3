"""A new password, a deactivation and a deletion. These tests commit, because sessions end only then."""

import time
from contextlib import suppress

from asgiref.sync import async_to_sync, sync_to_async
from channels.auth import get_user as channels_user
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.hashers import MD5PasswordHasher, make_password
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import F
from django.test import TransactionTestCase, override_settings

from sojourn_django import SessionStore, revocation

from .case import Browser, call, configured, new_session, new_user, outage, record_of
from .runner import BLOG_KEY
from .site import work


class StrongerHasher(MD5PasswordHasher):
    algorithm = "more"


def set_password(user):
    user.set_password("new")
    user.save()


def assign_hash(user):
    user.password = make_password("new")
    user.save(update_fields=["password"])


def remove_password(user):
    user.set_unusable_password()
    user.save()


def deactivate(user):
    user.is_active = False
    user.save()


class RevocationTests(TransactionTestCase):
    def log_in(self):
        """Log a new user in, in two browsers and another application."""
        self.user, self.browser, other = new_user(), Browser(), Browser()
        self.browser.log_in(self.user)
        other.log_in(self.user)
        self.others = [other.token, new_session(userId=str(self.user.pk))]
        self.token = self.browser.token

    def live(self):
        return [record_of(token) is not None for token in (self.token, *self.others)]

    def test_each_change_ends_every_session(self):
        in_bulk = [
            lambda user: User.objects.filter(pk=user.pk, is_active=True).update(is_active=False),
            lambda user: User.objects.bulk_update([User(pk=user.pk, password="another")], ["password"]),
            lambda user: User.objects.filter(pk=user.pk).delete(),
        ]
        for change in (set_password, assign_hash, remove_password, deactivate, User.delete, *in_bulk):
            for place in (change, lambda _, change=change: self.browser.run(lambda request: change(request.user))):
                self.log_in()
                place(self.user)
                self.assertEqual(self.live(), [False] * 3, change)

    def test_the_events_say_why(self):
        for change, why in ((set_password, "password was changed"), (deactivate, "deactivated")):
            self.log_in()
            change(self.user)
            last = call("GET", f"/v1/users/{self.user.pk}/events?order=newest")["events"][0]
            self.assertIn(why, last["data"]["note"])

    def test_the_browser_that_changes_the_password_stays_in(self):
        def log_in_again(request, user):
            auth.login(request, user)

        for stay in (auth.update_session_auth_hash, log_in_again):
            for wrap in (transaction.atomic, lambda view: view):
                self.log_in()
                self.browser.run(wrap(lambda r, stay=stay: (set_password(r.user), stay(r, self.user_of(r)))))
                self.assertEqual((self.live(), self.browser.user()), ([False] * 3, self.user.pk))

    def test_it_stays_in_although_its_other_requests_meet_the_old_hash(self):
        def poll_before_the_answer(meet):
            self.browser.run(lambda r: (set_password(r.user), meet(), auth.update_session_auth_hash(r, r.user)))

        def change():
            self.browser.run(lambda r: (set_password(r.user), auth.update_session_auth_hash(r, r.user)))

        answers = []
        for overlap in (
            lambda: poll_before_the_answer(lambda: answers.append(Browser(self.token).run(lambda r: r.user.pk))),
            lambda: poll_before_the_answer(lambda: Browser(self.token).run(lambda r: async_to_sync(r.auser)())),
            lambda: poll_before_the_answer(lambda: async_to_sync(channels_user)({"session": SessionStore(self.token)})),
            lambda: answers.append(Browser(self.token).run_around(change, lambda request: request.user.pk)),
        ):
            self.log_in()
            overlap()
            self.assertEqual((self.live(), self.browser.user()), ([False] * 3, self.user.pk))
        self.assertEqual([(a.result, "sessionid" in a.cookies) for a in answers], [(None, False)] * 2)

    def test_a_logout_or_a_write_during_the_change_ends_the_session(self):
        for view in (auth.logout, lambda request: (request.user.pk, request.session.update({"a": 1}))):
            self.log_in()
            tab = Browser(self.token)
            self.browser.run(
                lambda r, t=tab, v=view: (set_password(r.user), t.run(v), auth.update_session_auth_hash(r, r.user))
            )
            self.assertEqual((self.browser.user(), tab.user()), (None, None))

    def test_an_old_hash_ends_a_session_that_has_not_changed_the_password(self):
        self.log_in()
        with connection.cursor() as cursor:
            cursor.execute("UPDATE auth_user SET password = 'changed by plain SQL'")
        self.assertEqual((self.browser.user(), self.live()), (None, [False, True, True]))

    def test_a_refused_key_is_logged_and_not_tried_again(self):
        self.log_in()
        with configured(API_KEY=BLOG_KEY), self.assertLogs("sojourn_django", "ERROR") as log:
            deactivate(self.user)
        self.assertEqual((["sojourn revoke --user" in line for line in log.output], revocation._waiting), ([True], {}))

    def user_of(self, request):
        return User.objects.get(pk=request.user.pk)

    async def test_an_async_view(self):
        async def view(request):
            user = await request.auser()
            user.set_password("new")
            await user.asave()
            await auth.alogin(request, user)

        await sync_to_async(self.log_in)()
        self.async_client.cookies["sessionid"] = self.token
        work.set(view)
        response = await self.async_client.get("/arun")
        self.assertEqual(self.live(), [False] * 3)
        self.assertIsNotNone(record_of(response.cookies["sessionid"].value))

    def test_nothing_ends_before_the_commit_or_after_a_rollback(self):
        self.log_in()
        with suppress(ZeroDivisionError), transaction.atomic():
            set_password(self.user)
            self.assertEqual(self.live(), [True] * 3)
            raise ZeroDivisionError
        self.assertEqual(self.live(), [True] * 3)

    def test_other_saves_end_nothing(self):
        self.log_in()
        with self.assertNumQueries(1):
            self.user.save()
        User.objects.only("email").get(pk=self.user.pk).save()
        self.user.set_password("not saved")
        self.user.is_active = False
        self.user.save(update_fields=["email"])
        User.objects.exclude(pk=self.user.pk).update(is_active=False)
        User.objects.update(password=F("password"))
        with connection.cursor() as cursor:
            cursor.execute("UPDATE auth_user SET password = 'changed by another process'")
        self.user.refresh_from_db()
        self.user.save()
        self.assertEqual(self.live(), [True] * 3)

    def test_a_stronger_hash_at_login_is_no_new_password(self):
        self.log_in()
        with override_settings(PASSWORD_HASHERS=[f"{__name__}.StrongerHasher", *settings.PASSWORD_HASHERS]):
            self.assertTrue(auth.authenticate(username=self.user.username, password="secret").password[:4] == "more")
        self.assertEqual(self.live(), [True] * 3)

    def test_an_outage_is_logged_and_the_sessions_end_after_it(self):
        self.log_in()
        with outage(), self.assertLogs("sojourn_django", "ERROR") as log:
            deactivate(self.user)
            revocation._report_waiting()
        self.assertEqual([str(self.user.pk) in line for line in log.output], [True, True])
        self.assertIn("sojourn revoke --user", log.output[1])
        deadline = time.monotonic() + 60
        while revocation._waiting and time.monotonic() < deadline:
            time.sleep(0.05)
        self.assertEqual(self.live(), [False] * 3)
