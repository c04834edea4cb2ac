"""The parse as a series of steps, such as one properties file or one node, whose results are kept between runs.

Every parse takes the same steps in the same order. A step is skipped, and its result and warnings are replayed, if its
arguments and all that its templates read are as they were. So the cache never has to work out what an edit affects.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from strate.messages import StrateWarning
from strate.project.inputs import Digests, Inputs, digest
from strate.project.masking import Mask
from strate.project.stored import ENCODING_ERRORS, load_stored, store
from strate.templating.reads import Read, recording

Result = TypeVar("Result")


class _Step(msgspec.Struct, array_like=True, gc=False):
    reads: int
    """A position in the list of sets of reads. Many steps read the same things."""
    context: bytes
    warnings: tuple[StrateWarning, ...]
    result: msgspec.Raw
    """Encoded at once, since linking changes the nodes."""


class _Stored(msgspec.Struct):
    key: bytes
    reads: list[Digests] = []
    steps: dict[bytes, _Step] = {}


class Steps:
    def __init__(self, inputs: Inputs, file: Path | None, key: bytes) -> None:
        """`key` stands for what every step depends on. Without a file, every step runs and nothing is kept."""
        self.inputs = inputs
        self.warnings: list[StrateWarning] = []
        """Those of the whole parse. Each step's share is kept with it."""
        self._file = file
        stored = file and load_stored(file, _Stored)
        self._stored = stored if stored and stored.key == key else _Stored(key)
        self._used: dict[bytes, _Step] = {}
        self._unchanged: dict[int, bool] = {}
        self._positions: dict[frozenset[Read], int | None] = {}
        self._has_new_steps = False
        self._is_complete = True

    def run(
        self,
        arguments: tuple[object, ...],
        work: Callable[[], Result],
        kind: type[Result],
        context: Callable[[Result], bytes] = lambda _: b"",
    ) -> Result:
        """The result of `work`, which must follow from `arguments`, from `context` and from what its templates read.

        `context` gives a digest of any argument that can be looked up only from the result.
        """
        if self._file is None:
            return work()
        try:
            key = digest(msgspec.msgpack.encode(arguments))
        except ENCODING_ERRORS:
            self._is_complete = False
            return work()
        if (step := self._stored.steps.get(key)) and self._reads_are_unchanged(step):
            with suppress(msgspec.DecodeError):
                result = msgspec.msgpack.decode(step.result, type=kind)
                if context(result) == step.context:
                    self._used[key] = step
                    self.warnings += step.warnings
                    return result
        earlier_warnings = len(self.warnings)
        with recording() as reads:
            result = work()
        self._keep(key, frozenset(reads), context(result), self.warnings[earlier_warnings:], result)
        return result

    def reads(self) -> Digests | None:
        """All that the steps have read, or None if one of them has to run every time."""
        if not self._is_complete:
            return None
        positions = {step.reads for step in self._used.values()}
        return {read: value for position in positions for read, value in self._stored.reads[position].items()}

    def save(self, mask: Mask, *, finished: bool) -> None:
        """A parse that failed keeps the steps that it did not reach, for when the error is mended."""
        steps = self._used if finished else self._stored.steps | self._used
        if self._file is None or not (self._has_new_steps or len(steps) < len(self._stored.steps)):
            return
        positions: dict[int, int] = {}
        kept = {
            key: _Step(positions.setdefault(step.reads, len(positions)), step.context, step.warnings, step.result)
            for key, step in steps.items()
            if not mask.may_be_in(step)
        }
        store(self._file, _Stored(self._stored.key, [self._stored.reads[old] for old in positions], kept), mask)

    def _reads_are_unchanged(self, step: _Step) -> bool:
        if step.reads not in self._unchanged:
            self._unchanged[step.reads] = self.inputs.unchanged(self._stored.reads[step.reads])
        return self._unchanged[step.reads]

    def _keep(
        self, key: bytes, reads: frozenset[Read], context: bytes, warnings: list[StrateWarning], result: object
    ) -> None:
        if reads not in self._positions:
            self._positions[reads] = None
            if (digests := self.inputs.digests(reads)) is not None:
                self._positions[reads] = len(self._stored.reads)
                self._stored.reads.append(digests)
        if (position := self._positions[reads]) is not None:
            with suppress(*ENCODING_ERRORS):
                self._used[key] = _Step(position, context, tuple(warnings), msgspec.Raw(msgspec.msgpack.encode(result)))
                self._has_new_steps = True
                return
        self._is_complete = False
