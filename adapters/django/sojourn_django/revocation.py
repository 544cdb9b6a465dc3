"""Ends a user's sessions after a new password, a deactivation or a deletion.

Django only refuses such a session when it next sees it. Forward auth and other applications would still accept it.
"""

import atexit
import threading
import time
from contextlib import suppress
from functools import wraps
from typing import Any, NamedTuple

from django.apps import apps
from django.conf import settings
from django.contrib.auth.hashers import get_hasher, identify_hasher
from django.db import router, transaction
from django.db.models import QuerySet
from django.db.models.signals import post_delete, post_init, post_save, pre_save

from . import password_change
from .client import devices
from .client.api import Problem, Unavailable, logger
from .config import get_config, is_engine
from .moving import tracking
from .moving.engine import engine_named
from .moving.old_store import open_store
from .scope import RequestScope, running_scope

FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.5, 10
NOT_ENDED = "The sessions of the user %r have not been ended: %s."
BY_HAND = "End them with `sojourn revoke --user`"


class Waiting(NamedTuple):
    """A user's sessions that are yet to be ended. Each change has an object of its own."""

    kept: str | None  # the id of the session that is to stay
    note: str  # why, for the events


_waiting: dict[str, Waiting] = {}
_lock = threading.Lock()
_user_models: set[type] = set()
_stock_update = QuerySet.update


def connect() -> None:
    """Listen to the user model and its subclasses only: a receiver for all models would slow every deletion."""
    try:
        user_model = apps.get_model(settings.AUTH_USER_MODEL)
    except LookupError:
        return
    QuerySet.update = _update  # type: ignore[method-assign]
    for model in apps.get_models():
        if issubclass(model, user_model):
            _user_models.add(model)
            post_init.connect(_remember_password, model)
            pre_save.connect(_before_save, model)
            post_save.connect(_after_save, model)
            if model._meta.concrete_model is user_model._meta.concrete_model:
                post_delete.connect(_after_delete, model)


def finish(scope: RequestScope) -> None:
    """End the sessions of the users whom a request has changed. By now it is known which session has the new hash."""
    while scope.revoked_users:
        user_id, auth_hash = scope.revoked_users.popitem()
        kept = [s.browser.session for s in scope.stores if auth_hash is not None and s.has_login(user_id, auth_hash)]
        _end_sessions(user_id, kept[-1]["id"] if kept and kept[-1] else None, auth_hash)
        _note_for_move(auth_hash)


def _note_for_move(auth_hash: str | None) -> None:
    if auth_hash and (move_from := get_config().move_from):
        try:
            tracking.save_password_time(open_store(engine_named(move_from)), auth_hash)
        except Exception:  # The old store's errors depend on its driver. The password has changed anyway.
            logger.exception("The old store has not been told of a new password.")


def _remember_password(instance: Any, **_: Any) -> None:
    instance._state.sojourn_password = vars(instance).get("password")


def _before_save(sender: Any, instance: Any, raw: bool, using: str, **_: Any) -> None:
    """Read the stored user only if this save may matter, so that an ordinary one costs no query."""
    state = instance._state
    has_new_password = vars(instance).get("password") != getattr(state, "sojourn_password", None)
    is_inactive = "is_active" not in instance.get_deferred_fields() and not getattr(instance, "is_active", True)
    may_end_sessions = not state.adding and (has_new_password or is_inactive)
    if (raw or may_end_sessions) and is_engine():
        state.sojourn_before = sender._base_manager.using(using).filter(pk=instance.pk).first()
        if has_new_password:
            password_change.announce(instance)


def _after_save(sender: Any, instance: Any, using: str, update_fields: frozenset[str] | None, **_: Any) -> None:
    if update_fields is None or "password" in update_fields:
        _remember_password(instance)
    before = vars(instance._state).pop("sojourn_before", None)
    if before is None:
        return
    if not _is_hash_upgrade(instance, getattr(before, "password", ""), update_fields):
        _revoke_if_changed(before, sender._base_manager.using(using).get(pk=instance.pk), using)


@wraps(_stock_update)
def _update(self: Any, **values: Any) -> int:
    """QuerySet.update() sends no signal. bulk_update() and the bulk actions of admin sites go through it."""
    may_matter = "password" in values or values.get("is_active", True) is not True
    if not (may_matter and self.model in _user_models and is_engine()) or self.query.is_sliced or self.query.combinator:
        return _stock_update(self, **values)
    using = self._db or router.db_for_write(self.model, **self._hints)
    users = self.model._base_manager.using(using)
    chosen = self.using(using).values("pk")
    chosen.query.select_for_update = False  # update() ignores it, and a SELECT would need a transaction for it.
    before = users.filter(pk__in=chosen).in_bulk()
    if "password" in values:
        for user in before.values():
            password_change.announce(user)
    count = _stock_update(self, **values)
    for pk, after in users.in_bulk(before).items():
        _revoke_if_changed(before[pk], after, using)
    return count


def _revoke_if_changed(before: Any, after: Any, using: str) -> None:
    if getattr(before, "is_active", True) and not getattr(after, "is_active", True):
        _revoke_on_commit(before, None, using)
    elif getattr(before, "password", None) != getattr(after, "password", None):
        _revoke_on_commit(before, getattr(after, "get_session_auth_hash", str)(), using)


def _after_delete(instance: Any, using: str, **_: Any) -> None:
    if is_engine():
        _revoke_on_commit(instance, None, using)


def _is_hash_upgrade(user: Any, old: str, update_fields: frozenset[str] | None) -> bool:
    """check_password() saves a stronger hash of the same password. It clears _password to say so."""
    if update_fields != frozenset({"password"}) or getattr(user, "_password", None) is not None:
        return False
    with suppress(ValueError):  # An unusable password has no hasher.
        preferred = get_hasher()
        is_outdated = identify_hasher(old).algorithm != preferred.algorithm or preferred.must_update(old)
        return is_outdated and identify_hasher(user.password).algorithm == preferred.algorithm
    return False


def _revoke_on_commit(user: Any, auth_hash: str | None, using: str) -> None:
    user_id = get_config().users.user_id(user)

    def revoke() -> None:
        if not (scope := running_scope()):
            _end_sessions(user_id, None, auth_hash)
            _note_for_move(auth_hash)
        elif scope.revoked_users.get(user_id, "") is not None:  # After a deactivation, no session stays.
            scope.revoked_users[user_id] = auth_hash

    transaction.on_commit(revoke, using)


def _end_sessions(user_id: str, kept: str | None, auth_hash: str | None) -> None:
    """The change is in the database already, so an outage raises no error. A thread retries."""
    entry = Waiting(kept, "The account was deactivated or deleted" if auth_hash is None else "The password was changed")
    reason: object = "earlier users are waiting too"  # A change of many users must not wait for a timeout each.
    if not _waiting:
        try:
            _revoke(user_id, entry)
            return
        except Unavailable as outage:
            reason = outage
    logger.error(f"{NOT_ENDED} This process keeps trying.", user_id, reason)
    with _lock:
        is_first = not _waiting
        _waiting[user_id] = entry
    if is_first:
        threading.Thread(target=_retry, name="sojourn-revocation", daemon=True).start()


def _revoke(user_id: str, entry: Waiting) -> bool:
    """Say whether the sessions have ended. Raise Unavailable only if a repeat could help."""
    api = get_config().api
    try:
        if entry.kept:
            devices.log_out_others(api, {"userId": user_id, "id": entry.kept}, entry.note)
        else:
            devices.log_out_user(api, user_id, entry.note)
    except (Problem, Unavailable) as error:
        if isinstance(error, Unavailable) and error.retry_after is not None:
            raise
        logger.error(f"{NOT_ENDED} {BY_HAND}.", user_id, error)
        return False
    return True


def _retry() -> None:
    pause = FIRST_RETRY_SECONDS
    while _waiting:
        time.sleep(pause)
        pause = min(2 * pause, LAST_RETRY_SECONDS)
        with suppress(Unavailable):
            _end_waiting()


def _end_waiting() -> None:
    for user_id, entry in list(_waiting.items()):
        if _revoke(user_id, entry):
            logger.warning("The sessions of the user %r have now been ended.", user_id)
        with _lock:
            if _waiting.get(user_id) is entry:  # The user may have been changed again meanwhile.
                del _waiting[user_id]


@atexit.register
def _report_waiting() -> None:
    try:
        _end_waiting()
    except Unavailable as outage:
        for user_id in list(_waiting):
            logger.error(f"{NOT_ENDED} This process is ending. {BY_HAND}.", user_id, outage)
