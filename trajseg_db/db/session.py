"""The little that operations need from a connection, so that they run on psycopg and in PL/Python alike."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any, ClassVar

Row = dict[str, Any]


class Session(ABC):
    """Statements commit at once, unless they are inside `transaction()`.

    Parameters are written `%(name)s::type`. They may be None, bool, int, float, str, bytes, timedelta,
    datetime, lists of str, and numpy arrays of bool, int, float64 or datetime64[us]. PL/Python returns
    times and JSON as text, so code that jobs run selects only numbers, text, booleans, bytea and arrays.
    """

    can_open_more: ClassVar[bool] = False

    @abstractmethod
    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        """Run one statement. Raises InputError for what our SQL raises, else DatabaseError."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[object]:
        """All or nothing. May be nested."""

    def another(self) -> AbstractContextManager["Session"]:
        """A second connection to the same database, where `can_open_more`."""
        raise NotImplementedError

    def row(self, sql: str, /, **parameters: Any) -> Row:
        return self.rows(sql, **parameters)[0]

    def value(self, sql: str, /, **parameters: Any) -> Any:
        """The first column of the first row, or None if there is no row."""
        found = self.rows(sql, **parameters)
        return next(iter(found[0].values())) if found else None
