from contextlib import contextmanager
from datetime import datetime, timedelta
from unittest import mock

from asgiref.sync import async_to_sync
from django.apps import apps
from django.contrib.auth.models import User
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.core import checks
from django.db import connection, models
from django.db.models import Q
from django.db.models.functions import Now
from django.test import override_settings
from django.utils import timezone

from sojourn_django import SojournError, Unavailable
from sojourn_django.client.api import logger, warn_once

from .case import Browser, Case, configured, outage, record_of, recorded_calls

rows = Session.objects


def keys_in_another_table(*keys):
    for key in keys:
        User.objects.create(username=key, last_name="key")
    return User.objects.filter(last_name="key").values_list("username")


async def delete_in_async_code(key):
    async for row in rows.filter(pk=key).aiterator():
        await row.adelete()


@contextmanager
def model_with_foreign_key():
    class Visit(models.Model):  # noqa: DJ008
        session = models.ForeignKey(Session, models.CASCADE, related_name="+")

        class Meta:
            app_label = "sessions"

    with connection.cursor() as cursor:  # The test's rollback drops it.
        cursor.execute(
            "CREATE TABLE sessions_visit (id integer PRIMARY KEY, session_id text REFERENCES django_session)"
        )
    try:
        yield Visit
    finally:
        del apps.all_models["sessions"]["visit"]
        apps.clear_cache()


# Each gets the keys of two browsers of one user, and logs out only the first.
DELETIONS = {
    "filter": lambda key, other: rows.filter(session_key=key).delete(),
    "pk": lambda key, other: rows.filter(pk=key).delete(),
    "get": lambda key, other: rows.get(session_key=key).delete(),
    "first": lambda key, other: rows.filter(session_key=key).first().delete(),
    "new instance": lambda key, other: Session(session_key=key).delete(),
    "list": lambda key, other: rows.filter(session_key__in=[key, key, "no-such-session", None]).delete(),
    "subquery": lambda key, other: rows.filter(session_key__in=keys_in_another_table(key)).delete(),
    "exclude": lambda key, other: rows.filter(session_key__in=[key, other]).exclude(session_key=other).delete(),
    "or": lambda key, other: rows.filter(Q(pk="no-such-session") | Q(pk=key)).delete(),
    "unexpired": lambda key, other: rows.filter(expire_date__gte=timezone.now(), session_key=key).delete(),
    "Now()": lambda key, other: rows.filter(pk=key, expire_date__gt=Now()).delete(),
    "async": lambda key, other: async_to_sync(delete_in_async_code)(key),
    "oldest": lambda key, other: rows.filter(pk__in=[other, key]).order_by("expire_date").first().delete(),
    "earliest": lambda key, other: rows.filter(pk__in=[other, key]).earliest("expire_date").delete(),
    "last": lambda key, other: rows.filter(pk__in=[other, key]).order_by("-expire_date").last().delete(),
    "loop": lambda key, other: [row.delete() for row in rows.filter(pk=key).iterator()],
    "db engine": lambda key, other: db.SessionStore(key).delete(),
}


class SessionTableTests(Case):
    def setUp(self):
        super().setUp()
        self.client.log_in(self.user)

    def test_deleting_a_row_by_its_key_logs_out_as_on_the_db_engine(self):
        for engine in ("django.contrib.sessions.backends.db", "sojourn_django"):
            for name, delete in DELETIONS.items():
                with self.subTest(f"{name} on {engine}"), override_settings(SESSION_ENGINE=engine):
                    first, second = Browser(), Browser()
                    first.log_in(self.user)
                    first.run(lambda request: request.session.set_expiry(600))
                    second.log_in(self.user)
                    delete(first.token, second.token)
                    self.assertEqual((first.user(), second.user()), (None, self.user.pk))

    def test_a_row_shows_the_session_and_is_no_activity(self):
        self.client.store(cart=["lantern"])
        with recorded_calls() as calls:
            row = rows.get(pk=self.client.token)
        self.assertEqual([call["touch"] for call in calls], [False])
        self.assertEqual(
            (row.get_decoded()["_auth_user_id"], row.get_decoded()["cart"]), (str(self.user.pk), ["lantern"])
        )
        self.assertEqual(row.expire_date, datetime.fromisoformat(record_of(row.pk)["expiresAt"]))

    def test_each_form_of_a_result(self):
        key = self.client.token
        found = rows.filter(pk__in=[key, "no-such-session"])
        self.assertEqual((found.count(), found.exists(), found[1:].exists()), (1, True, False))
        self.assertEqual(list(found.values("session_key")), [{"session_key": key}])
        self.assertEqual(list(found.values_list("pk")), [(key,)])
        self.assertEqual(list(found.values_list("pk", flat=True)), [key])
        self.assertEqual(found.delete(), (1, {"sessions.Session": 1}))
        self.assertEqual((found.count(), found.exists(), found.delete()), (0, False, (0, {})))

    @override_settings(USE_TZ=False)
    def test_without_time_zones(self):
        self.assertTrue(rows.filter(pk=self.client.token, expire_date__gt=timezone.now()).exists())

    def test_a_condition_that_fails_deletes_nothing(self):
        rows.filter(pk=self.client.token, expire_date__lt=timezone.now()).delete()
        rows.filter(pk__in=keys_in_another_table()).delete()
        rows.filter(pk=None).delete()
        self.assertEqual(self.client.user(), self.user.pk)

    def test_a_replaced_key_has_no_row(self):
        old = self.client.token
        self.client.run(lambda request: request.session.cycle_key())
        self.assertFalse(rows.filter(pk=old).exists())
        Session(session_key=old).delete()
        self.assertEqual(self.client.user(), self.user.pk)

    def test_changing_a_row_fails_and_stores_no_token(self):
        found = rows.filter(pk=self.client.token)
        for change in (found.get().save, lambda: found.update(expire_date=timezone.now())):
            with self.assertRaisesMessage(SojournError, "its row cannot be changed"):
                change()
        row = found.get()
        self.assertEqual(Session(row.pk).delete(), (1, {"sessions.Session": 1}))
        with self.assertRaisesMessage(SojournError, "its row cannot be changed"):
            row.save()
        self.assertFalse(Session._base_manager.exists())

    @configured(PICKLE=True)
    def test_a_value_that_json_cannot_hold(self):
        now = timezone.now()
        self.client.store(at=now)
        self.assertEqual(rows.get(pk=self.client.token).get_decoded()["at"], now)
        rows.filter(pk=self.client.token).delete()
        self.assertIsNone(self.client.user())

    def test_removing_the_expired_copy_that_a_move_has_left_logs_nobody_out(self):
        expired = rows.filter(expire_date__lt=timezone.now())
        for clean_up in (
            lambda: expired.all().delete(),
            lambda: [row.delete() for row in expired.all()],
            lambda: rows.filter(pk__in=list(expired.values_list("pk", flat=True))).delete(),
            lambda: rows.filter(pk__in=expired.values("pk")[:1000]).delete(),
        ):
            rows.save(self.client.token, {"a": 1}, timezone.now() - timedelta(days=1))
            clean_up()
            self.assertEqual((Session._base_manager.count(), self.client.user()), (0, self.user.pk))

    def test_deleting_one_key_logs_out_although_a_move_has_left_an_expired_copy(self):
        for name in ("filter", "pk", "get", "first", "new instance", "unexpired", "db engine"):
            with self.subTest(name):
                browser = Browser()
                browser.log_in(self.user)
                rows.save(browser.token, {"a": 1}, timezone.now() - timedelta(days=1))
                DELETIONS[name](browser.token, None)
                self.assertIsNone(browser.user())

    def test_a_foreign_key_is_reported_and_gets_the_tables_row(self):
        key, later = self.client.token, timezone.now() + timedelta(hours=1)
        with model_with_foreign_key() as visit_model:
            [message] = [message for message in checks.run_checks() if message.id == "sojourn.W011"]
            self.assertIn("sessions.Visit.session refers to", message.msg)
            visit_model.objects.create(session=rows.get_or_create(pk=key, defaults={"expire_date": later})[0])
            connection.check_constraints()
            deleted = visit_model.objects.get().session.delete()
        self.assertEqual((deleted, self.client.user()), ((2, {"sessions.Visit": 1, "sessions.Session": 1}), None))

    def test_an_outage_is_no_empty_result(self):
        with outage(), self.assertRaises(Unavailable):
            rows.filter(pk=self.client.token).delete()

    def test_the_tables_own_rows_work_as_before(self):
        rows.save("a-key-of-the-table", {"a": 1}, timezone.now() + timedelta(hours=1))
        self.assertEqual(db.SessionStore("a-key-of-the-table")["a"], 1)
        self.assertEqual(rows.all().delete(), (1, {"sessions.Session": 1}))

    def test_only_a_query_that_sojourn_cannot_answer_warns_and_only_once(self):
        key = self.client.token
        rows.save("a-key-of-the-table", {"a": 1}, timezone.now())
        cases = (
            (rows.filter(pk=key), []),
            (rows.filter(pk="no-such-session"), []),
            (rows.none(), []),
            (rows.all(), [True]),
            (rows.filter(pk="a-key-of-the-table"), [True]),
            (rows.filter(pk=key).difference(rows.filter(pk=key)), [True]),
            (rows.filter(pk=key).exclude(pk__in=rows.filter(pk=key).values("pk")), [True]),
            (rows.exclude(pk=key), [True]),
            (rows.filter(Q(pk=key) | Q(expire_date__gt=timezone.now())), [True]),
            (rows.filter(pk=key, session_data__contains="a"), [True]),
            (rows.filter(pk=key).order_by("?"), [True]),
        )
        for number, (query, warnings) in enumerate(cases):
            warn_once.cache_clear()
            with self.subTest(number), mock.patch.object(logger, "handle") as handle:
                for _ in range(2):
                    self.assertEqual(key in [row.pk for row in query.all()], number == 0)
                self.assertEqual(["only its table" in call.args[0].msg for call in handle.call_args_list], warnings)
