"""Evaluates a query of Django's Session model in memory, on rows that were built from Sojourn's sessions."""

import operator
from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.db.models.lookups import Exact
from django.db.models.query import FlatValuesListIterable, ModelIterable, ValuesIterable, ValuesListIterable
from django.db.models.sql import Query
from django.db.models.sql.where import WhereNode
from django.utils import timezone

COLUMNS = ("session_key", "session_data", "expire_date")
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "exact": operator.eq,
    "in": lambda value, values: value in values,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}


class Unanswerable(Exception):
    """The query does not name its keys, or asks for something that only a database can work out."""


def named_keys(query: QuerySet[Any]) -> list[str]:
    """Return the keys that a query can find."""
    if query.query.combinator:
        raise Unanswerable
    return [] if query.query.is_empty() else _keys_of(query.query.where, query.db)


def names_one_key(query: QuerySet[Any]) -> bool:
    """Say whether the query has the condition session_key=key, as opposed to a list of keys."""
    lookups = (child for child in query.query.where.children if isinstance(child, Exact))
    return any(getattr(lookup.lhs, "target", None) is query.model._meta.pk for lookup in lookups)


def answer(query: QuerySet[Any], rows: list[Any]) -> list[Any]:
    """Return what the query would give from a table of these rows."""
    return _as_requested(query, _matching(query.query.where, rows, query.db))


def _keys_of(condition: Any, database: str) -> list[str]:
    """Return the keys of all the rows that can meet a condition, and perhaps more."""
    if not isinstance(condition, WhereNode):
        if _column_of(condition) != "session_key" or condition.lookup_name not in ("exact", "in"):
            raise Unanswerable
        operand = _operand_of(condition, database)
        return [operand] if condition.lookup_name == "exact" else list(dict.fromkeys(operand))
    if condition.negated:
        raise Unanswerable
    if condition.connector != "AND":
        return list(dict.fromkeys(key for child in condition.children for key in _keys_of(child, database)))
    for child in condition.children:
        try:
            return _keys_of(child, database)
        except Unanswerable:
            continue
    raise Unanswerable


def _matching(condition: Any, rows: list[Any], database: str) -> list[Any]:
    """Return the rows that meet a condition."""
    if not isinstance(condition, WhereNode):
        column, operand = _column_of(condition), _operand_of(condition, database)
        return [row for row in rows if COMPARISONS[condition.lookup_name](getattr(row, column), operand)]
    if condition.connector not in ("AND", "OR"):
        raise Unanswerable
    combine = all if condition.connector == "AND" else any
    parts = [_matching(child, rows, database) for child in condition.children]
    return [row for row in rows if combine(row in part for part in parts) != condition.negated]


def _as_requested(query: QuerySet[Any], rows: list[Any]) -> list[Any]:
    """Return the rows in the query's order, slice and form."""
    order, names = query.query.order_by, query._fields or COLUMNS  # type: ignore[attr-defined]
    if query.query.annotations or not all(str(name).lstrip("-") in (*COLUMNS, "pk") for name in (*order, *names)):
        raise Unanswerable
    for name in map(str, reversed(order)):
        descending = name.startswith("-") == query.query.standard_ordering
        rows = sorted(rows, key=operator.attrgetter(name.lstrip("-")), reverse=descending)
    forms: dict[Any, Callable[[Any], Any]] = {
        ModelIterable: lambda row: row,
        ValuesIterable: lambda row: {name: getattr(row, name) for name in names},
        ValuesListIterable: lambda row: tuple(getattr(row, name) for name in names),
        FlatValuesListIterable: lambda row: getattr(row, names[0]),
    }
    if query._iterable_class not in forms:
        raise Unanswerable
    return [forms[query._iterable_class](row) for row in rows[query.query.low_mark : query.query.high_mark]]


def _column_of(lookup: Any) -> str:
    column = getattr(getattr(lookup, "lhs", None), "target", None)
    if column is None or column.model._meta.label != "sessions.Session" or lookup.lookup_name not in COMPARISONS:
        raise Unanswerable
    return str(column.name)


def _operand_of(lookup: Any, database: str) -> Any:
    if isinstance(lookup.rhs, Now):
        return timezone.now()
    # A subquery of this model would see the table, and not the sessions.
    if isinstance(lookup.rhs, Query) and lookup.lookup_name == "in" and lookup.rhs.model is not lookup.lhs.target.model:
        return [key for (key,) in lookup.rhs.get_compiler(database).results_iter()]
    if not lookup.rhs_is_direct_value():
        raise Unanswerable
    return lookup.rhs
