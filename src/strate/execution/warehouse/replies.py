"""Statements that wait to share a request with the next one whose answer is needed."""

from collections.abc import Callable

from strate.backends.client import WarehouseError
from strate.errors import StrateError
from strate.templating.results import Result


class Reply:
    def __init__(
        self,
        sql: str,
        send: Callable[[], None],
        *,
        is_read: bool = False,
        refusal: StrateError | None = None,
        result: Result | None = None,
    ) -> None:
        """`send` sends all that waits. `refusal` is what it means if the statement fails on its data."""
        self.sql, self._send, self.is_read, self.refusal, self._result = sql, send, is_read, refusal, result

    @classmethod
    def of(cls, result: Result) -> "Reply":
        """For a statement that has been sent already."""
        return cls("", lambda: None, result=result)

    def settle(self, result: Result) -> None:
        self._result = result

    def result(self) -> Result:
        if self._result is None:
            self._send()
        if self._result is None:
            raise WarehouseError("A statement failed earlier in the transaction.")
        return self._result

    def row_count(self) -> Callable[[], int | None]:
        """To be called after the commit, when it costs no wait."""
        self.is_read = True
        return lambda: self.result().rows_affected
