"""What strate needs of a vendor's client."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

from strate.backends.frames import Frames
from strate.errors import StrateError
from strate.messages import SILENT, Log
from strate.templating.relation import Relation
from strate.templating.results import Result

Returned = TypeVar("Returned")
Row = Sequence[str | None]
ATTEMPTS = 6
_LONGEST_PAUSE = 30
INVOCATION_KEY, LABEL_KEY = "strate_invocation_id", "strate_job_label"
"""Added to the config that `Connection.use` gets: the run's id, and the query comment if jobs are labelled by it."""


class Fault(Enum):
    MISSING = auto()
    """A table, schema or database does not exist."""
    INVALID = auto()
    """The statement would fail on any data."""
    DENIED = auto()
    DATA = auto()
    """The statement failed on the rows that it met."""
    TRANSIENT = auto()
    """Nothing took effect, and the same work may succeed shortly: a rate limit or a write conflict."""
    LOST = auto()
    """The connection broke, so the statement may or may not have taken effect."""
    OTHER = auto()


class WarehouseError(StrateError):
    def __init__(self, cause: str, fault: Fault = Fault.OTHER, *, hint: str = "") -> None:
        super().__init__(cause.strip(), hint=hint)
        self.fault = fault
        self.persists = False
        """True once every retry has failed, so that an outer caller does not retry it again."""
        self.attempts = ATTEMPTS
        """How often the work is tried in all, if it is repeated."""
        self.position: int | None = None
        """Which of the statements that were sent together failed, if that is known."""


@contextmanager
def unless_missing() -> Iterator[None]:
    """Leaves the block, without an error, if it reads a relation that does not exist."""
    try:
        yield
    except WarehouseError as error:
        if error.fault is not Fault.MISSING:
            raise


class Sent(NamedTuple):
    """One of several statements that are sent together."""

    sql: str
    is_read: bool = True
    """Whether anyone looks at its result."""


class Estimate(NamedTuple):
    bytes: int | None = None
    partitions: int | None = None


class Connection(ABC):
    """Used by one thread at a time, except for `cancel`. Outside `begin` and `commit` each statement commits."""

    @abstractmethod
    def execute(self, sql: str, *, fetch: bool = False, limit: int | None = None) -> Result:
        """`sql` may hold several statements; the result is the last one's."""

    def execute_together(self, statements: Sequence[Sent]) -> list[Result]:
        """Single statements in one request, where `sends_together` is set. None runs after one that fails."""
        raise NotImplementedError

    def describe_after(self, statements: Sequence[Sent], query: str) -> tuple[list[Result], list[tuple[str, str]]]:
        """`execute_together` and then `describe`, which counts as the last of the statements."""
        results = self.execute_together(statements)
        try:
            return results, self.describe(query)
        except WarehouseError as error:
            error.position = len(statements)
            raise

    @abstractmethod
    def describe(self, query: str) -> list[tuple[str, str]]:
        """The names and types of a query's columns, without running it. A failure spoils no open transaction."""

    @abstractmethod
    def load(self, table: Relation, columns: Sequence[tuple[str, str]], rows: Iterable[Row]) -> None:
        """Bulk-load text values into a table whose columns have these names (as SQL) and types."""

    def load_csv(
        self, table: Relation, columns: Sequence[tuple[str, str]], text: Iterable[bytes], delimiter: str
    ) -> None:
        """Like `load`, from CSV that has no header and whose lines end in a line feed. An empty value is NULL."""
        raise NotImplementedError

    def frames(self) -> Frames:
        """Where the backend's `python_runner` is strate itself."""
        raise NotImplementedError

    @abstractmethod
    def cancel(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def estimate(self, query: str) -> Estimate:
        """What the warehouse says a query would read, without running it. Only asked if queries are billed."""
        return Estimate()

    def is_in_utc(self) -> bool:
        """False if it is not, or if finding out would cost a request."""
        return False

    def use(self, config: Mapping[str, Any]) -> None:  # noqa: B027
        """Take what the client needs from the config of the node whose statements follow."""

    def begin(self) -> None:
        self.execute("begin")

    def commit(self) -> None:
        self.execute("commit")

    def rollback(self) -> None:
        self.execute("rollback")


class Connector(ABC):
    """Opens connections to one target. It reaches out only when the first one is asked for."""

    warnings: Sequence[str] = ()
    """Settings of the profile that have no effect."""
    zone: str | None = "UTC"
    """That of the connections that are opened from now on. None leaves them in the server's own."""
    log: Log = SILENT
    lock_timeout: int | None = None
    """How many seconds a change may wait for those who use its table, where they can block it."""
    file_timeout: int | None = None
    """How many seconds to wait for a database file that another process has open, if the user has said."""

    @abstractmethod
    def connect(self) -> Connection: ...

    def close(self) -> None:  # noqa: B027
        pass


def ignored_key_warnings(settings: Mapping[str, Any], keys: Iterable[str]) -> list[str]:
    """A warning for each of these keys that the profile sets."""
    return [f"strate does not apply '{key}' of the profile." for key in keys if settings.get(key)]


def attempts_lasting(seconds: int) -> int:
    """The pauses between the first eight attempts add up to the longest pause."""
    return 8 + seconds // _LONGEST_PAUSE


def retried(
    action: Callable[[], Returned], may_repeat: Callable[[Fault], bool], pause: Callable[[float], Any]
) -> Returned:
    """Repeat the action with growing pauses while it fails in a way that `may_repeat` accepts."""

    failures = 0

    def is_retryable(error: BaseException) -> bool:
        nonlocal failures
        if not (isinstance(error, WarehouseError) and may_repeat(error.fault)):
            return False
        failures += 1
        error.persists |= failures >= error.attempts
        return not error.persists

    try:
        return action()
    except WarehouseError as error:
        if not is_retryable(error):
            raise
    import tenacity

    pause(0.1)
    attempts = tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_retryable),
        wait=tenacity.wait_exponential_jitter(initial=0.5, max=_LONGEST_PAUSE, jitter=0.5),
        sleep=pause,
        reraise=True,
    )
    return attempts(action)
