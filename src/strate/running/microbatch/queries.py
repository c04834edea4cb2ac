"""The query for a run of consecutive batches, and which of its rows belong to them."""

import re
from collections.abc import Iterable
from datetime import timedelta
from functools import cached_property
from hashlib import sha256

from strate.backends.expressions import TimeColumn
from strate.backends.strategies import node_write
from strate.planning.windows import SHORTEST, consecutive
from strate.planning.writes import ReplaceWhere
from strate.project.cache import engine_version
from strate.project.stored import load_stored, store
from strate.running.ledger.survey import Survey
from strate.running.microbatch.template import input_filter
from strate.running.rendering import time_column
from strate.sql.fusion import BATCH_KEY, Fusion, Subject
from strate.sql.names import is_name, unquoted

_READ = re.compile(r"strate_read_(\d+)_")
_MOST_BATCHES_A_ROW = 100


class BatchQueries:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._run, self._node = survey, survey.run, survey.node
        self._warehouse, self._calendar = survey.run.warehouse, survey.calendar
        wanted = survey.settings.max_fused_batches or self._warehouse.capabilities.most_fused_batches
        self._longest = min(
            wanted, self._warehouse.dml.fused_batch_limit(self._node.config, self._calendar.size) or wanted
        )

    @cached_property
    def fusion(self) -> Fusion:
        if obstacle := self._obstacle():
            return Fusion("none", obstacle)
        template, node = self._survey.template, self._node
        kinds = {time_column(self._run, parent).kind for parent in template.inputs}
        subject = Subject(
            str(template.with_holes),
            self._warehouse.dialect.grammar,
            unquoted(str(node.event_time)),
            tuple(unquoted(str(parent.event_time)) for parent in template.inputs),
            (str(node.schema), str(node.alias)),
            may_widen=len(kinds) < 2
            and all(is_name(str(parent.event_time)) and not self._spread(parent.label) for parent in template.inputs),
        )
        # Loading the SQL parser takes longer than a small daily run, so the decision is kept.
        file = self._run.workspace.root_project.target_path / "strate_fusion" / f"{node.unique_id}.msgpack"
        key = sha256(repr((engine_version(), subject)).encode()).hexdigest()
        kept = load_stored(file, tuple[str, Fusion]) if self._run.options.partial_parse else None
        if kept and kept[0] == key:
            return kept[1]
        from strate.sql.fusion.decide import decide

        fusion = decide(subject)
        store(file, (key, fusion), self._run.workspace.invocation.mask)
        return fusion

    def _obstacle(self) -> str | None:
        template = self._survey.template
        if not self._run.options.fuse or self._longest == 1:
            return "fusion is turned off"
        if template.dependence:
            return f"its template uses {template.dependence}, so it may differ from batch to batch"
        if template.reads_this:
            return "it reads its own table"
        if not isinstance(node_write(self._run.warehouse.strategies, self._run.project, self._node), ReplaceWhere):
            return "its batches are merged by key, one after another"
        if any(self._spread(parent.label) > _MOST_BATCHES_A_ROW for parent in template.inputs):
            return f"an input window spans more than {_MOST_BATCHES_A_ROW} batches"
        return None

    def _spread(self, input_name: str) -> int:
        """How many batches besides one can read the same row."""
        return -(-sum(self._survey.settings.margins(input_name), timedelta()) // SHORTEST[self._calendar.size])

    def statements(self, numbers: Iterable[int]) -> list[range]:
        runs = consecutive(numbers, self._longest)
        if any(len(run) > 1 for run in runs) and self.fusion.kind == "none":
            return [range(number, number + 1) for run in runs for number in run]
        return runs

    def _is_keyed(self, numbers: range) -> bool:
        return len(numbers) > 1 and self.fusion.kind == "keyed"

    def sql(self, numbers: range, *, incremental: bool) -> str:
        if not self._is_keyed(numbers):
            return self._survey.template.sql(numbers, incremental=incremental)
        return _READ.sub(lambda read: self._keyed_input(*self.fusion.reads[int(read[1])], numbers), self.fusion.sql)

    def _keyed_input(self, input_number: int, name: str, numbers: range) -> str:
        """Each row once for every batch that reads it, with that batch's position as its key."""
        survey, zone, position = self._survey, self._calendar.zone, self._warehouse.expressions.position
        parent = survey.template.inputs[input_number]
        time, margins = time_column(self._run, parent), survey.settings.margins(parent.label)
        condition = input_filter(self._run, survey.schedule, parent, self._calendar.window(numbers))
        starts = self._calendar.starts(numbers)
        last = position(time, [start - margins.before for start in starts], zone)
        if not margins:
            return f"select *, {last} as {BATCH_KEY} from {name} where {condition}"
        ends = [start + margins.after for start in starts[1:]]
        first_end = self._warehouse.expressions.moment(ends[0], time.kind, zone)
        first = f"case when {time.sql} < {first_end} then 0 else 1 + {position(time, ends, zone)} end"
        steps = " union all ".join(
            f"select {step} as {BATCH_KEY}_step" for step in range(self._spread(parent.label) + 1)
        )
        key = f"{first} + {BATCH_KEY}_step"
        return (
            f"select strate_rows.*, {key} as {BATCH_KEY} from {name} as strate_rows"
            f" cross join ({steps}) as strate_steps where {condition} and {key} <= {last}"
        )

    def position(self, numbers: range, time: TimeColumn) -> str:
        """Which of the batches, from 0, a time inside them falls in."""
        return (
            self._warehouse.expressions.position(time, self._calendar.starts(numbers), self._calendar.zone)
            if numbers
            else "0"
        )

    def belongs(self, numbers: range, time: TimeColumn) -> str:
        """A batch keeps only the rows whose time is its own."""
        within = self._warehouse.expressions.within(time, self._calendar.window(numbers), self._calendar.zone)
        return f"{within} and {BATCH_KEY} = {self.position(numbers, time)}" if self._is_keyed(numbers) else within
