"""What a command remembers of its tables' columns, and which of them had rows. All threads share it."""

import re
import threading
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

Fact = TypeVar("Fact")


class TableMemory(Generic[Fact]):
    """Each fact is kept under SQL that names its tables, and goes as soon as one of those may change."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._facts: dict[str, tuple[frozenset[str], Fact]] = {}
        self._forgotten: list[frozenset[str]] = []

    def get(self, sql: str) -> Fact | None:
        known = self._facts.get(sql)
        return known[1] if known else None

    def learn(self, read: Callable[[], Mapping[str, Fact]]) -> Mapping[str, Fact]:
        """What changes while it is being read is not kept."""
        start, facts = len(self._forgotten), read()
        with self._lock:
            for sql, fact in facts.items():
                words = _words(sql)
                if not any(name <= words for name in self._forgotten[start:]):
                    self._facts[sql] = words, fact
        return facts

    def forget(self, name: str = "") -> None:
        """All that mentions the name, or without one everything."""
        with self._lock:
            self._forgotten.append(words := _words(name))
            self._facts = {sql: known for sql, known in self._facts.items() if not words <= known[0]}


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower()))
