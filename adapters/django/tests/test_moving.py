"""Three kinds of instance serve one browser: stock, moving (with MOVE_FROM) and moved (without it)."""

import io
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from importlib import import_module
from unittest import addModuleCleanup, mock

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core import checks
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.test import override_settings

from sojourn_django import devices
from sojourn_django.moving import tracking
from sojourn_django.moving.old_store import Database
from sojourn_django.moving.stores import Stores

from .case import Browser, Case, call, configured, new_user, outage, record_of

BACKENDS = "django.contrib.sessions.backends."
REDIS = {"BACKEND": "django.core.cache.backends.redis.RedisCache", "KEY_PREFIX": "shop[1]"}
DJANGO_REDIS = {"BACKEND": "django_redis.cache.RedisCache", "OPTIONS": {"IGNORE_EXCEPTIONS": True}}
TWO_WEEKS = 14 * 86400


def setUpModule():
    directory = tempfile.TemporaryDirectory()
    addModuleCleanup(directory.cleanup)
    path = f"{directory.name}/socket"
    command = ["redis-server", "--port", "0", "--unixsocket", path, "--save", ""]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    addModuleCleanup(server.wait)
    addModuleCleanup(server.terminate)
    REDIS["LOCATION"], DJANGO_REDIS["LOCATION"] = f"unix://{path}?db=1", f"unix://{path}?db=2"

    def is_listening():
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(path) == 0

    await_true(is_listening)


def await_true(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited for a minute"
        time.sleep(0.05)


def seconds_left(token):
    return (datetime.fromisoformat(record_of(token)["expiresAt"]) - datetime.now(UTC)).total_seconds()


class MovingCase(Case):
    engine = BACKENDS + "db"
    cache = REDIS

    def setUp(self):
        super().setUp()
        self.enterContext(override_settings(CACHES={"default": self.cache}))
        import_module(BACKENDS + "cache").SessionStore()._cache.clear()
        self.sojourn, self.token = settings.SOJOURN, None

    @contextmanager
    def instance(self, kind):
        engine = self.engine if kind == "stock" else "sojourn_django"
        options = self.sojourn | ({"MOVE_FROM": self.engine} if kind == "moving" else {})
        with override_settings(SESSION_ENGINE=engine, SOJOURN=options):
            yield

    def on(self, kind, function, *, meanwhile=None):
        """Run a function in a request of the browser, and return its result."""
        with self.instance(kind):
            browser = Browser(self.token)
            response = browser.run_around(meanwhile, function) if meanwhile else browser.run(function)
        self.assertEqual(response.status_code, 200, response.exc_info)
        if "sessionid" in response.cookies:
            self.token = response.cookies["sessionid"].value or None
        return response.result

    def log_in(self, kind, **values):
        self.token = None
        self.on(kind, lambda request: (auth.login(request, self.user), request.session.update(values)))
        return self.token

    def store(self, kind, **values):
        self.on(kind, lambda request: request.session.update(values))

    def values(self, kind):
        return self.on(kind, lambda r: {key: value for key, value in r.session.items() if not str(key).startswith("_")})

    def user_on(self, kind, token=None):
        with self.instance(kind):
            response = Browser(token or self.token).run(lambda request: request.user.pk)
        self.assertEqual(response.status_code, 200, response.exc_info)
        return response.result

    def assertLoggedIn(self, *kinds):
        self.assertEqual([self.user_on(kind) for kind in kinds], [self.user.pk] * len(kinds))

    def assertLoggedOut(self, token, *kinds):
        self.assertEqual([self.user_on(kind, token) for kind in kinds], [None] * len(kinds))

    def stock_logout(self):
        import_module(self.engine).SessionStore(self.token).flush()

    def change_key(self, kind):
        self.on(kind, lambda request: request.session.cycle_key())

    def change_password(self, request, user):
        with self.captureOnCommitCallbacks(execute=True):
            user.set_password("new")
            user.save()
        auth.update_session_auth_hash(request, user)
        self.user.refresh_from_db()

    def move_the_rest(self):
        with self.instance("moving"):
            call_command("sojourn_move", stdout=(output := io.StringIO()))
        return output.getvalue()


class AnyEngine:
    def test_a_stock_login_keeps_its_cookie(self):
        token = self.log_in("stock", cart=[1, None])
        self.assertLoggedIn("moving", "stock", "moved")
        self.assertEqual((self.values("moved"), self.token), ({"cart": [1, None]}, token))
        self.assertEqual(record_of(token)["userId"], str(self.user.pk))
        self.assertAlmostEqual(seconds_left(token), TWO_WEEKS, delta=120)

    def test_a_new_login_works_on_stock_instances(self):
        self.store("stock", cart=1)
        visitor = self.token
        self.on("moving", lambda request: auth.login(request, self.user))
        self.assertLoggedIn("stock", "moving", "moved")
        self.assertEqual(self.values("stock"), {"cart": 1})
        self.assertFalse(import_module(self.engine).SessionStore().exists(visitor))

    def test_each_instance_sees_the_others_writes(self):
        for first in ("stock", "moving"):
            self.log_in(first, a=0, b=0)
            for turn, kind in enumerate(["moving", "stock", "stock", "moving", "moving", "stock"]):
                self.store(kind, a=turn % 2, **{f"new{turn}": turn})
                self.on(kind, lambda request, turn=turn: request.session.pop(f"new{turn - 1}", None))
                expected = {"a": turn % 2, "b": 0, f"new{turn}": turn}
                self.assertEqual([self.values("moving"), self.values("stock")], [expected] * 2)
            self.store("moved", a="last")
            self.assertEqual(self.values("moving")["a"], "last")

    def test_a_logout_anywhere_ends_the_session_everywhere(self):
        for login in ("stock", "moving"):
            for logout in ("stock", "moving", "moved"):
                with self.subTest(login=login, logout=logout):
                    token = self.log_in(login)
                    self.assertLoggedIn("moving")
                    self.on(logout, auth.logout)
                    self.assertIsNone(self.token)
                    self.assertLoggedOut(token, "moving", "stock", "moved")

    def test_a_logout_needs_no_import(self):
        token = self.log_in("stock")
        self.on("moving", lambda request: request.session.flush())
        self.assertIsNone(self.token)
        self.assertLoggedOut(token, "stock", "moving", "moved")

    def test_a_logout_stops_an_import_that_is_under_way(self):
        token, describe = self.log_in("stock"), Stores.describe

        def log_out_first(stores, record):
            import_module("sojourn_django").SessionStore(token).flush()
            return describe(stores, record)

        with mock.patch.object(Stores, "describe", log_out_first):
            self.assertLoggedOut(token, "moving", "moved")

    def test_a_slow_request_does_not_undo_a_stock_logout(self):
        for write in (lambda request: request.session.update({"a": 1}), lambda request: request.session.cycle_key()):
            token = self.log_in("moving")
            self.on("moving", write, meanwhile=self.stock_logout)
            self.assertEqual(self.token, token)
            self.assertEqual(call("GET", f"/v1/users/{self.user.pk}/sessions")["sessions"], [])
            self.assertLoggedOut(token, "stock", "moving")

    def test_a_change_of_key_works_on_either_instance(self):
        self.log_in("stock", a=1)
        for kind in ("moving", "stock", "moving", "stock"):
            old = self.token
            self.on(kind, lambda request: request.session.cycle_key())
            self.assertLoggedIn("moving", "stock")
            self.assertLoggedOut(old, "moving", "stock", "moved")
            self.assertEqual(self.values("moved"), {"a": 1})

    def test_clearing_on_a_stock_instance_is_a_logout(self):
        token = self.log_in("moving", a=1)
        self.on("stock", lambda request: request.session.clear())
        self.assertLoggedOut(token, "moving", "moved")

    def test_clearing_a_visitor_on_a_stock_instance_removes_all_values(self):
        self.store("stock", a=1)
        self.store("moving", b=2)
        self.on("stock", lambda request: (request.session.clear(), request.session.update({"c": 3})))
        self.assertEqual(self.values("moving"), {"c": 3})

    def test_djangos_checks_decide(self):
        for change in ({"password": "another"}, {"is_active": False}):
            self.user = new_user()
            token = self.log_in("stock")
            User.objects.filter(pk=self.user.pk).update(**change)
            self.assertLoggedOut(token, "moving")
            self.assertIsNone(record_of(token))
            self.user = new_user()
            self.on("moving", lambda request: auth.login(request, self.user))
            self.assertLoggedIn("moving")

    def test_a_login_signed_with_the_previous_secret_moves(self):
        self.log_in("stock")
        with override_settings(SECRET_KEY="new", SECRET_KEY_FALLBACKS=[settings.SECRET_KEY]):
            self.assertEqual(self.on("moving", lambda request: request.user.pk), self.user.pk)
            self.assertLoggedIn("stock", "moving")

    def test_a_revocation_reaches_sessions_that_have_not_moved(self):
        waiting, imported, copied = self.log_in("stock"), self.log_in("stock"), self.log_in("moving")
        self.assertEqual(self.user_on("moving", imported), self.user.pk)
        devices.log_out_user(self.user)
        self.log_in("moving")
        for token in (waiting, imported, copied):
            self.assertLoggedOut(token, "moving", "stock")
        self.assertLoggedIn("moving", "stock")

    def test_a_guests_empty_session_keeps_its_key(self):
        self.on("stock", lambda request: request.session.create())
        token = self.token
        for kind in ("moving", "stock", "moved"):
            self.assertEqual(self.on(kind, lambda r: (r.user.pk, r.session.session_key)), (None, token))

    def test_a_stock_change_of_key_undoes_no_revocation(self):
        def end_device():
            call("DELETE", f"/v1/sessions/{record_of(self.token)['id']}")

        for revoke in (end_device, lambda: devices.log_out_user(self.user)):
            for earlier_changes in range(3):
                self.log_in("moving")
                for _ in range(earlier_changes):
                    self.change_key("stock")
                    self.assertLoggedIn("moving")
                revoke()
                Browser().log_in(self.user)
                self.change_key("stock")
                self.assertLoggedOut(self.token, "moving", "stock", "moved")

    def test_the_session_that_has_changed_the_password_outlives_a_stock_change_of_key(self):
        for has_late_request in (False, True):
            self.log_in("moving")
            self.on("moving", lambda request: self.change_password(request, request.user))
            old = self.token
            self.change_key("stock")
            if has_late_request:
                self.assertLoggedOut(old, "moving")
            self.assertLoggedIn("moving", "stock", "moved")
            self.assertLoggedOut(old, "moved")

    def test_a_stock_login_with_a_new_password_moves_unless_it_is_revoked(self):
        self.on("moving", lambda request: self.change_password(request, self.user))
        for is_revoked in (False, True):
            self.log_in("stock")
            self.on("stock", lambda request: request.session.set_expiry(timedelta(days=30)))
            if is_revoked:
                devices.log_out_user(self.user)
            self.assertEqual(self.user_on("moving"), None if is_revoked else self.user.pk)

    def test_a_session_that_is_cut_has_room_for_more(self):
        self.log_in("stock", **{f"value{number}": number for number in range(300)})
        self.store("moving", **{f"new{number}": number for number in range(20)})
        self.assertEqual(self.values("moved")["new19"], 19)

    def test_what_sojourn_cannot_hold_keeps_nobody_out(self):
        deep = []
        for _ in range(40):
            deep = [deep]
        self.log_in("stock", huge="x" * 200_000, large="y" * 40_000, larger="z" * 50_000, deep=deep)
        with self.assertLogs("sojourn_django", "WARNING") as logs:
            self.assertEqual(self.values("moving"), {"large": "y" * 40_000, "deep": deep})
        self.assertIn("['huge', 'larger']", logs.output[-1])
        self.store("stock", **{f"value{number}": number for number in range(1000)})
        self.assertLoggedIn("moving", "moved")
        self.on("moving", lambda request: auth.login(request, self.user))
        self.assertLoggedIn("moving", "stock")
        self.on("moving", auth.logout)
        self.assertIsNone(self.token)

    def test_a_value_that_holds_the_key_is_encrypted(self):
        token = self.log_in("stock")
        self.store("stock", own=token)
        self.assertEqual(self.values("moving"), {"own": token})
        self.assertNotIn(token, str(call("GET", f"/v1/users/{self.user.pk}/sessions")))

    def test_an_outage_of_sojourn_keeps_the_old_record(self):
        self.log_in("stock")
        with self.instance("moving"), outage():
            self.assertAnswer(Browser(self.token).run(lambda request: request.user.pk), 503)
        self.assertLoggedIn("stock", "moving")

    def test_a_malformed_cookie_opens_nothing(self):
        for cookie in ("short", "x" * 300, "nine char", "sjt_" + "0" * 32, "sjn_" + "0" * 36):
            self.assertLoggedOut(cookie, "moving")


class EngineThatLists(AnyEngine):
    def test_a_session_keeps_the_time_that_it_has_left(self):
        with override_settings(SESSION_COOKIE_AGE=5000):
            token = self.log_in("stock")
        self.assertLoggedIn("moving")
        self.assertAlmostEqual(seconds_left(token), 5000, delta=120)
        self.on("stock", lambda request: request.session.save())
        self.assertLoggedIn("moving")
        self.assertAlmostEqual(seconds_left(token), TWO_WEEKS, delta=120)
        self.on("stock", lambda request: request.session.set_expiry(900))
        self.assertLoggedIn("moving")
        self.assertAlmostEqual(seconds_left(token), 900, delta=120)

    def test_a_stock_login_after_a_revocation_moves(self):
        devices.log_out_user(self.user)
        revoked = time.time()
        await_true(lambda: time.time() > revoked + 0.1)
        self.log_in("stock")
        self.assertLoggedIn("moving")

    def test_the_command_imports_the_rest_and_ends_what_stock_has_logged_out(self):
        logged_out = [self.log_in("moving"), self.log_in("stock")]
        for self.token in logged_out:
            self.assertLoggedIn("moving")
            self.on("stock", auth.logout)
        changed = self.log_in("moving", a=1)
        self.store("stock", a=2)
        waiting = self.log_in("stock")
        self.assertRegex(self.move_the_rest(), r"^1 imported\n1 already in Sojourn\n0 not imported.*\n2 ended")
        self.assertRegex(self.move_the_rest(), r"^0 imported\n2 already in Sojourn\n0 not imported.*\n0 ended")
        self.assertEqual(self.user_on("moved", waiting), self.user.pk)
        self.token = changed
        self.assertEqual(self.values("moved"), {"a": 2})
        for token in logged_out:
            self.assertLoggedOut(token, "moved")


class EngineThatPickles:
    def test_values_keep_their_types(self):
        values = {"price": Decimal("1.10"), "day": date(2030, 1, 2), "cart": {17: 2}, "pair": (1, {2, "3"}), 17: "x"}
        self.log_in("stock")
        self.on("stock", lambda request: request.session.update(values))
        self.assertEqual([self.values("moving"), self.values("moved")], [values] * 2)
        self.store("moving", user=self.user, more={18: Decimal(1)})
        self.assertEqual(self.values("stock"), values | {"user": self.user, "more": {18: Decimal(1)}})
        self.sojourn = self.sojourn | {"PICKLE": True}
        self.store("moved", cart={19: 3})
        self.assertEqual(self.values("moved"), values | {"user": self.user, "more": {18: Decimal(1)}, "cart": {19: 3}})

    def test_an_outage_of_the_cache_is_no_logout(self):
        token = self.log_in("moving")
        down = self.cache | {"LOCATION": self.cache["LOCATION"].replace("/socket", "/missing")}
        with override_settings(CACHES={"default": down}), self.instance("moving"):
            self.assertAnswer(Browser(token).run(lambda request: request.user.pk), 500)
        self.assertLoggedIn("moving")


class DatabaseTests(EngineThatLists, MovingCase):
    def test_an_expired_or_forged_row_is_not_imported(self):
        for change in ({"expire_date": datetime(2020, 1, 1, tzinfo=UTC)}, {"session_data": "e30:forged:forged"}):
            token = self.log_in("stock")
            Session.objects.filter(pk=token).update(**change)
            self.assertLoggedOut(token, "moving", "moved")

    def test_a_view_that_rolls_back_hides_no_session_from_the_command(self):
        @transaction.atomic
        def roll_back(request):
            self.assertEqual(request.user, self.user)
            transaction.set_rollback(True)

        token = self.log_in("stock")
        self.on("moving", roll_back)
        self.on("stock", auth.logout)
        self.assertIn("\n1 ended", self.move_the_rest())
        self.assertLoggedOut(token, "moved")

    def test_deleting_every_row_logs_everyone_out_for_good(self):
        token = self.log_in("moving")
        with self.instance("moving"):
            self.assertEqual(Session.objects.all().delete()[0], 1)
        self.assertIn("\n1 ended", self.move_the_rest())
        self.assertLoggedOut(token, "moved")

    def test_emptying_the_table_after_the_move_logs_nobody_out(self):
        self.log_in("moving")
        self.move_the_rest()
        with self.instance("moved"):
            self.assertEqual(Session.objects.all().delete()[0], 2)  # the copy and its tracking record
        self.assertLoggedIn("moved")

    def test_a_second_attempt_long_after_a_rollback_logs_nobody_out(self):
        token = self.log_in("moving", a=1)
        self.on("moving", lambda request: request.session.set_expiry(1))
        Session._base_manager.filter(pk=token).update(expire_date=datetime(2100, 1, 1, tzinfo=UTC))
        self.on("stock", lambda request: request.session.set_expiry(600))
        await_true(lambda: not record_of(token))
        Session.objects.exclude(pk=token).delete()
        with mock.patch.object(tracking, "KEPT_LONGER_SECONDS", -1):  # as if the tracking record had expired
            self.assertEqual(self.values("moving"), {"a": 1})
        self.assertLoggedIn("moving", "stock", "moved")

    def test_json_turns_keys_into_text_as_before(self):
        self.log_in("moving", cart={17: 2})
        self.assertEqual([self.values("moving"), self.values("stock")], [{"cart": {"17": 2}}] * 2)

    def test_a_value_that_the_database_cannot_hold_stays_out_of_the_copy(self):
        self.log_in("moving", price=Decimal(1), a=1)
        self.assertEqual([self.values("moving"), self.values("stock")], [{"price": Decimal(1), "a": 1}, {"a": 1}])

    def test_a_parallel_change_of_key_is_no_logout(self):
        self.log_in("moving")
        load, successor = Database.load, []

        def change_key_first(old, key):
            if not successor:
                successor.append(import_module("sojourn_django").SessionStore(key))
                successor[0].cycle_key()
            return load(old, key)

        with mock.patch.object(Database, "load", change_key_first):
            self.user_on("moving")
        self.assertEqual(self.user_on("moving", successor[0].session_key), self.user.pk)

    def test_a_double_click_logs_in_with_either_cookie(self):
        self.store("stock", a=1)
        visitor, tokens = self.token, []
        for _ in range(2):
            self.token = visitor
            self.on("moving", lambda request: auth.login(request, self.user))
            tokens.append(self.token)
        self.assertEqual(len(call("GET", f"/v1/users/{self.user.pk}/sessions")["sessions"]), 1)
        for self.token in tokens:
            self.assertLoggedIn("stock", "moving")
            self.assertEqual(self.values("stock"), {"a": 1})

    def test_a_session_that_expires_in_sojourn_lives_while_stock_instances_extend_it(self):
        tokens = []
        for first in ("moving", "stock"):
            tokens.append(self.log_in(first, a=1))
            self.on("moving", lambda request: request.session.set_expiry(1))
            Session._base_manager.filter(pk=self.token).update(expire_date=datetime(2100, 1, 1, tzinfo=UTC))
            self.on("stock", lambda request: request.session.set_expiry(600))
        await_true(lambda: not any(map(record_of, tokens)))
        for self.token in tokens:
            self.assertEqual(self.values("moving"), {"a": 1})
            self.assertLoggedIn("moving", "stock", "moved")

    def test_another_applications_import_keeps_nobody_out(self):
        token = self.log_in("stock")
        call("POST", "/v1/sessions/import", {"token": token, "userId": str(self.user.pk), "namespace": "blog"})
        self.assertLoggedOut(token, "moving")
        self.on("moving", lambda request: auth.login(request, self.user))
        self.assertLoggedIn("moving", "stock")

    def test_an_error_of_the_database_is_no_logout(self):
        def refuse_updates(execute, sql, *args):
            return execute("not SQL" if sql.startswith("UPDATE") else sql, *args)

        token = self.log_in("moving")
        with self.instance("moving"), connection.execute_wrapper(refuse_updates):
            self.assertEqual(Browser(token).store(a=1).status_code, 500)
        self.assertLoggedIn("moving", "stock")

    def test_a_pickle_of_another_class_needs_the_setting(self):
        self.sojourn = self.sojourn | {"PICKLE": True}
        self.store("moved", user=self.user)
        self.sojourn = self.sojourn | {"PICKLE": False}
        with mock.patch.object(User, "__setstate__") as unpickled:
            self.assertEqual(self.values("moved"), {})
        unpickled.assert_not_called()

    def test_bad_settings_are_named(self):
        for name in (BACKENDS + "signed_cookies", "sojourn_django", "missing", ".relative"):
            with configured(MOVE_FROM=name):
                self.assertRegex(checks.run_checks()[0].msg, r'SOJOURN\["MOVE_FROM"\] must be the previous')
        with self.assertRaisesMessage(CommandError, 'Set SOJOURN["MOVE_FROM"]'):
            call_command("sojourn_move")


class CachedDatabaseTests(EngineThatLists, MovingCase):
    engine = BACKENDS + "cached_db"

    def test_cached_values_keep_their_types(self):
        self.log_in("stock", cart={17: 2})
        self.assertEqual(self.values("moving"), {"cart": {17: 2}})


class RedisTests(EngineThatLists, EngineThatPickles, MovingCase):
    engine = BACKENDS + "cache"


class DjangoRedisTests(RedisTests):
    cache = DJANGO_REDIS


class OtherCacheTests(AnyEngine, MovingCase):
    engine = BACKENDS + "cache"
    cache = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}  # noqa: RUF012

    def test_the_command_says_to_wait(self):
        with self.assertRaisesMessage(CommandError, "This cache cannot list its keys."):
            self.move_the_rest()
