"""What strate tells the user while it works. Every warning has a code, so nothing depends on its wording."""

from collections.abc import Callable, Collection, Sequence
from enum import StrEnum

import msgspec

from strate.errors import StrateError


class Level(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARN = "warn"
    ERROR = "error"
    PRINT = "print"
    """What a template prints."""


class Code(StrEnum):
    """The kinds of warning. docs/warnings.md explains each."""

    # Reading the project
    REPEATED_KEY = "repeated-key"
    UNKNOWN_KEY = "unknown-key"
    IGNORED_CONFIG = "ignored-config"
    IGNORED_SETTING = "ignored-setting"
    IGNORED_OVERRIDE = "ignored-override"
    IGNORED_FILE = "ignored-file"
    UNUSED_CONFIG_PATH = "unused-config-path"
    PROPERTIES_WITHOUT_FILE = "properties-without-file"
    TEST_WITHOUT_NODE = "test-without-node"
    TEMPLATE = "template-warning"
    DEPRECATED_MODEL = "deprecated-model"
    DEPRECATED_REFERENCE = "deprecated-reference"
    UPCOMING_DEPRECATION = "upcoming-deprecation"

    # The command
    EMPTY_SELECTOR = "empty-selector"
    NOTHING_SELECTED = "nothing-selected"
    IGNORED_FLAG = "ignored-flag"
    UNWRITABLE_FILE = "unwritable-file"
    BREAKING_CHANGE = "breaking-change"
    NOT_SCANNED = "not-scanned"
    NOT_COMPARED = "not-compared"

    # Building
    TEST_FAILURE = "test-warning"
    SEED_LAYOUT = "seed-layout"
    SEED_VALUES = "seed-values"
    UNSUPPORTED_CONSTRAINT = "unsupported-constraint"
    UNENFORCED_CONSTRAINT = "unenforced-constraint"
    INDEXES_DIFFER = "indexes-differ"
    BUILT_ON_DRY_RUN = "built-on-dry-run"
    VIEWS_DROPPED = "views-dropped"
    TABLE_RESTORED = "table-restored"
    CLEAN_UP_FAILED = "clean-up-failed"
    LEDGER_UNAVAILABLE = "ledger-unavailable"
    LEDGER_ROWS_LOST = "ledger-rows-lost"
    LARGE_LOSS = "large-loss"
    NARROWED_VALUES = "narrowed-values"
    DUPLICATE_KEYS = "duplicate-keys"
    UNSTORED_INDEX = "unstored-index"
    OTHER_OVERLOADS = "other-overloads"
    WATCH_FAILED = "watch-failed"
    NOT_AUDITED = "not-audited"
    SHARED_TABLE = "shared-table"

    # Batches
    NEEDS_REPAIR = "needs-repair"
    HISTORY_KEPT = "history-kept"
    ERASES_EXPIRED = "erases-expired-rows"
    ROWS_OUTSIDE_BATCH = "rows-outside-batch"
    FUNCTION_EXCLUDED = "function-excluded"
    LATER_BATCHES = "later-batches"
    ROWS_OUTSIDE_REFRESH = "rows-outside-refresh"

    # The rules of `check`
    UNSUPPORTED_STRATEGY = "unsupported-strategy"
    OVERWRITES_WHOLE_TABLE = "overwrites-whole-table"
    DELETES_HISTORY = "deletes-history"
    MERGE_WITHOUT_KEY = "merge-without-key"
    PARTITION_FILTER_REQUIRED = "partition-filter-required"
    SUBQUERY_PREDICATE = "subquery-predicate"
    UNBOUNDED_MERGE = "unbounded-merge"
    NO_FILTERED_INPUT = "no-filtered-input"
    UNFILTERED_INPUT = "unfiltered-input"
    UNPRUNED_INPUT = "unpruned-input"
    FILTERED_DIMENSION = "filtered-dimension"
    SPLIT_GROUPS = "split-groups"
    SHORT_LOOKBACK = "short-lookback"
    AGGREGATES_NEW_ROWS = "aggregates-new-rows"
    INPUT_WITHOUT_WATERMARK = "input-without-watermark"
    REPLACES_PARTIAL_PERIOD = "replaces-partial-period"
    SKIPS_REST_OF_PERIOD = "skips-rest-of-period"
    MARK_FROM_OTHER_COLUMN = "mark-from-other-column"
    SHARED_MARK = "shared-mark"
    APPENDS_ROWS_AGAIN = "appends-rows-again"
    OUTSIDE_PARTITIONS = "outside-partitions"


_OF_NO_NODE = {
    *(Code.REPEATED_KEY, Code.UNKNOWN_KEY, Code.IGNORED_SETTING, Code.IGNORED_OVERRIDE, Code.IGNORED_FILE),
    *(Code.UNUSED_CONFIG_PATH, Code.PROPERTIES_WITHOUT_FILE, Code.TEST_WITHOUT_NODE),
    *(Code.EMPTY_SELECTOR, Code.NOTHING_SELECTED, Code.NOT_SCANNED, Code.BREAKING_CHANGE),
}
WAIVABLE = frozenset(Code) - _OF_NO_NODE - {Code.UNSUPPORTED_STRATEGY}
"""What `meta.strate.allow` takes."""

DBT_NAMES = {
    "NoNodesForSelectionCriteria": Code.EMPTY_SELECTOR,
    "NothingToDo": Code.NOTHING_SELECTED,
    "UnusedResourceConfigPath": Code.UNUSED_CONFIG_PATH,
    "NoNodeForYamlKey": Code.PROPERTIES_WITHOUT_FILE,
    "NodeNotFoundOrDisabled": Code.TEST_WITHOUT_NODE,
    "DuplicateYAMLKeysDeprecation": Code.REPEATED_KEY,
    "LogTestResult": Code.TEST_FAILURE,
    "JinjaLogWarning": Code.TEMPLATE,
    "ConstraintNotSupported": Code.UNSUPPORTED_CONSTRAINT,
    "ConstraintNotEnforced": Code.UNENFORCED_CONSTRAINT,
    "UnsupportedConstraintMaterialization": Code.UNSUPPORTED_CONSTRAINT,
    "UnversionedBreakingChange": Code.BREAKING_CHANGE,
    "DeprecatedModel": Code.DEPRECATED_MODEL,
    "DeprecatedReference": Code.DEPRECATED_REFERENCE,
    "UpcomingReferenceDeprecation": Code.UPCOMING_DEPRECATION,
}
"""What dbt calls the warnings that both engines give."""


class Message(msgspec.Struct, frozen=True):
    level: Level
    text: str


class StrateWarning(msgspec.Struct, frozen=True):
    code: Code
    text: str


Warn = Callable[[Code, str], None]


class Log(msgspec.Struct, frozen=True):
    receive: Callable[[Message | StrateWarning], None]
    waived: Collection[str] = ()
    is_error: Callable[[Code], bool] = lambda _: False
    """Whether the user has made a warning an error."""

    def debug(self, text: str) -> None:
        self.receive(Message(Level.DEBUG, text))

    def info(self, text: str) -> None:
        self.receive(Message(Level.INFO, text))

    def print(self, text: str) -> None:
        self.receive(Message(Level.PRINT, text))

    def error(self, text: str) -> None:
        self.receive(Message(Level.ERROR, text))

    def warn(self, code: Code, text: str) -> None:
        if code not in self.waived:
            self.receive(StrateWarning(code, text))

    def warn_or_stop(self, code: Code, text: str) -> None:
        """For a warning that comes before the harm. Made an error, it fails the node there."""
        if self.stops_at(code):
            raise StrateError(f"{text} [{code}]", hint="This warning counts as an error, so the work stopped here.")
        self.warn(code, text)

    def stops_at(self, code: Code) -> bool:
        return code not in self.waived and self.is_error(code)

    def waiving(self, codes: Collection[str]) -> "Log":
        """The log of a node that waives these warnings."""
        return Log(self.receive, codes, self.is_error)

    def keeping(self, warnings: list[StrateWarning]) -> "Log":
        """A log that also adds each warning to this list."""

        def receive(message: Message | StrateWarning) -> None:
            if isinstance(message, StrateWarning):
                warnings.append(message)
            self.receive(message)

        return Log(receive, self.waived, self.is_error)


SILENT = Log(lambda _: None)


def described_keys(keys: Sequence[str], found: Sequence[Sequence[object]]) -> str:
    """Each of `found` has a value for each key, and then the number of rows that share them."""
    return "; ".join(
        ", ".join(f"{key} = {'NULL' if value is None else value}" for key, value in zip(keys, row, strict=False))
        + f" ({row[-1]} rows)"
        for row in found
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"
