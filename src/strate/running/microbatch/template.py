"""A microbatch model's SQL for any window: rendered once with holes for the bounds, unless it depends on the batch."""

import re
from collections.abc import Callable
from datetime import UTC
from typing import Any, NoReturn

from strate.planning.schedule import Schedule
from strate.planning.windows import Window
from strate.project.nodes import Node
from strate.running.rendering import Rendering, built_relation, time_column
from strate.running.run import Run
from strate.sql.holes import HOLE, hole
from strate.templating.relation import Relation
from strate.templating.sandbox import TemplateSignal

_BOUND_CONFIGS = ("__dbt_internal_microbatch_event_time_start", "__dbt_internal_microbatch_event_time_end")


class _DependsOnBatch(TemplateSignal):
    pass


def _signal(what: str) -> Callable[..., NoReturn]:
    def signal(*_: Any, **__: Any) -> NoReturn:
        raise _DependsOnBatch(what)

    return signal


class _UnknownBatch:
    """Stands for `model.batch` while it is not known; any use of it but a test for presence ends the rendering."""

    __getattr__ = __getitem__ = __iter__ = __str__ = __repr__ = __hash__ = _signal("model.batch")
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __add__ = __radd__ = __sub__ = __rsub__ = _signal("model.batch")


class BatchTemplate:
    def __init__(self, run: Run, node: Node, schedule: Schedule, this: Relation) -> None:
        self._run = run
        self._node = node
        self._schedule = schedule
        self._this = this
        self.inputs: list[Node] = []
        """The parents that are read by window. Hole N belongs to the Nth."""
        self.reads_this = False
        self.with_holes: str | None = None
        self.dependence: str | None = None
        """What makes the SQL differ between batches by more than the bounds."""
        self._render_with_holes()

    def _render_with_holes(self) -> None:
        unknown = _UnknownBatch()
        rendering = Rendering(
            self._run,
            self._node,
            this=self._this,
            input_filter=lambda parent: hole(self._input_number(parent)),
            members={"is_incremental": _signal("is_incremental()")},
            extra_config=dict.fromkeys(_BOUND_CONFIGS, unknown),
            extra_model={"batch": unknown},
            on_query=_signal("a query"),
        )
        try:
            sql = rendering.sql()
        except _DependsOnBatch as signal:
            self.dependence = str(signal)
            timed = (parent for parent in self._run.project.parents(self._node) if parent.event_time)
            self.inputs = [parent for parent in timed if not _is_always_rendered(parent, self._node.raw_code)]
        else:
            # A ref that was only rendered bare, or asked for its columns, leaves no hole.
            used = {int(number) for number in HOLE.findall(sql)}
            kept = [parent for number, parent in enumerate(self.inputs) if number in used]
            self.with_holes = HOLE.sub(lambda found: hole(kept.index(self.inputs[int(found[1])])), sql)
            self.inputs = kept
        self.reads_this = rendering.reads_this

    def sql(self, numbers: range, *, incremental: bool) -> str:
        if self.with_holes is not None:
            return self.filled(self.with_holes, self._schedule.calendar.window(numbers))
        rendering = self.rendering(numbers, incremental=incremental)
        sql = rendering.sql()
        self.reads_this |= rendering.reads_this
        return sql

    def filtered_inputs(self, number: int) -> list[Node]:
        """Where the SQL depends on the batch, `inputs` is only what may be filtered; one batch shows what is."""
        if self.with_holes is not None:
            return self.inputs
        numbers, window = range(number, number + 1), self._schedule.calendar.batch(number)
        sql = self.sql(numbers, incremental=bool(self._run.session.find(self._this)))
        filters = ((parent, input_filter(self._run, self._schedule, parent, window)) for parent in self.inputs)
        return [
            parent for parent, text in filters if f"{built_relation(self._run, parent).render()} where {text}" in sql
        ]

    def filled(self, sql: str, window: Window) -> str:
        return HOLE.sub(lambda at: input_filter(self._run, self._schedule, self.inputs[int(at[1])], window), sql)

    def rendering(self, numbers: range, *, incremental: bool) -> Rendering:
        return batch_rendering(self._run, self._node, self._schedule, numbers, self._this, incremental=incremental)

    def _input_number(self, parent: Node) -> int:
        if parent not in self.inputs:
            self.inputs.append(parent)
        return self.inputs.index(parent)


def _is_always_rendered(parent: Node, code: str) -> bool:
    """Whether each mention of the parent opts out of the filter. A rendering that was cut short cannot tell."""
    mentions = re.findall(rf"""['"]{re.escape(parent.name)}['"](\s*\)\s*\.render\(\))?""", code)
    return bool(mentions) and all(mentions)


def input_filter(run: Run, schedule: Schedule, parent: Node, window: Window) -> str:
    read = window.widened(schedule.settings.margins(parent.label))
    return run.warehouse.expressions.within(time_column(run, parent), read, schedule.calendar.zone)


def batch_rendering(
    run: Run,
    node: Node,
    schedule: Schedule,
    numbers: range,
    this: Relation,
    *,
    incremental: bool,
    filtered: bool = True,
) -> Rendering:
    calendar = schedule.calendar
    window = calendar.window(numbers)
    start, end = (bound.astimezone(UTC if calendar.size == "hour" else calendar.zone) for bound in window)
    return Rendering(
        run,
        node,
        this=this,
        input_filter=(lambda parent: input_filter(run, schedule, parent, window)) if filtered else None,
        members={"is_incremental": lambda: incremental},
        extra_config=dict(zip(_BOUND_CONFIGS, (start, end), strict=True)),
        extra_model={"batch": {"id": calendar.id(numbers.start), "event_time_start": start, "event_time_end": end}},
    )


def preview_rendering(run: Run, node: Node) -> Rendering:
    """For `compile` and `show`: the latest batch, or the window given."""
    schedule, relation = Schedule.of(node), run.project.relation(node)
    latest = max(schedule.first, schedule.calendar.number_after(run.now) - 1)
    numbers = schedule.requested(*run.window) if run.window else range(latest, latest + 1)
    existing = run.session.find(relation)
    incremental = bool(existing and existing.is_table) and not run.fully_refreshes(node)
    return batch_rendering(run, node, schedule, numbers, relation, incremental=incremental)
