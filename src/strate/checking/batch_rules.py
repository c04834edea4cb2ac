"""Rules about how a microbatch model reads its inputs."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from strate.checking.model import Model, Problem, mention
from strate.planning.partitions import partition_columns
from strate.planning.schedule import microbatch_parents
from strate.planning.windows import USUAL_HOURS
from strate.sql.names import unquoted

if TYPE_CHECKING:
    from sqlglot import exp

    from strate.checking.event_times import Step
    from strate.sql.lineage import Rows

_NAMES_A_TIME = re.compile(r"(^|_)(ts|timestamp|date|dt)$|_at$", re.IGNORECASE)


def no_filtered_input(model: Model) -> Iterator[Problem]:
    if model.node.is_microbatch and not any(parent.event_time for parent in model.read_by_ref):
        yield Problem(
            "No input is filtered, so every batch reads all of every input.",
            "Set event_time on the parent that holds the events.",
        )


def unfiltered_input(model: Model) -> Iterator[Problem]:
    for parent in model.read_by_ref if model.node.is_microbatch else ():
        ancestors = (model.project.nodes[unique_id] for unique_id in model.project.ancestors([parent.unique_id]))
        if not parent.event_time and (
            parent.materialized == "incremental" or any(node.event_time for node in ancestors)
        ):
            from strate.checking.event_times import inherited_time

            column = inherited_time(Model(model.project, model.backend, parent)) or "<its time column>"
            fix = f"Add `config: {{event_time: {column}}}` to its YAML, or call .render() if all of it is needed."
            yield Problem(f"{parent.label} has no event_time, so every batch reads all of it.", fix, mention(parent))


def unpruned_input(model: Model) -> Iterator[Problem]:
    for parent in model.read_by_ref if model.node.is_microbatch and model.strategies.bills_by_partition else ():
        # How a source is partitioned is not in the project, and a view has no partitions of its own.
        if parent.event_time and parent.materialized in ("table", "incremental", "snapshot"):
            partitioned_by = [column.lower() for column in partition_columns(parent.config)]
            if unquoted(parent.event_time).lower() not in (*partitioned_by, "_partitiontime", "_partitiondate"):
                consequence = (
                    f"{parent.label} is not partitioned by {parent.event_time}, so each batch is billed for all of it."
                )
                yield Problem(
                    consequence,
                    "Partition it by its event_time, or make its partition column the event_time.",
                    mention(parent),
                )


def filtered_dimension(model: Model) -> Iterator[Problem]:
    for step in _steps(model):
        for lookup in _joined_without_time(step, str(model.node.event_time).lower()):
            for parent in (model.parents[number] for number in sorted(lookup.inputs)):
                if not model.settings.margins(parent.label):
                    consequence = (
                        f"{parent.label} is cut to the batch but not joined by time, so older rows are missed."
                    )
                    yield Problem(consequence, "Call .render() on it, or give it an input window.", mention(parent))


def _joined_without_time(step: "Step", event_time: str) -> "Iterator[Rows]":
    """For each join of filtered rows that does not look at time, the side that is looked up."""
    from sqlglot import exp

    select = step.select
    filtered = [(position, alias, rows) for position, (alias, rows) in enumerate(step.rows.sources) if rows]
    (_, first_alias, first), *others = filtered
    # The side that gives the model its event time holds the facts.
    own_time = (projection for projection in select.expressions if projection.alias_or_name.lower() == event_time)
    facts = {column.table.lower() for projection in own_time for column in projection.find_all(exp.Column)}
    for position, alias, rows in others:
        join = select.args["joins"][position - 1]
        conditions = filter(None, (join.args.get("on"), select.args.get("where")))
        columns = (column for condition in conditions for column in condition.find_all(exp.Column))
        names = {column.name.lower() for column in columns if column.table.lower() in ("", alias)}
        names |= {name.name.lower() for name in join.args.get("using") or ()}
        if not (rows.inputs <= first.inputs or names & step.times(rows).keys() or _meets_in_time(step, join, rows)):
            yield first if alias in facts and first_alias not in facts else rows


def _meets_in_time(step: "Step", join: "exp.Join", joined: "Rows") -> bool:
    """Whether it equates two times, or the keys of one row that both sides take their event time from."""
    from sqlglot import exp

    others = [step.keys(rows) for _, rows in step.rows.sources if rows and rows is not joined]
    pairs = [(name.name, name.name) for name in join.args.get("using") or ()] + [
        (test.this.name, test.expression.name)
        for test in (join.args["on"].find_all(exp.EQ) if join.args.get("on") else ())
        if isinstance(test.this, exp.Column) and isinstance(test.expression, exp.Column)
    ]
    for own, other in [*pairs, *(pair[::-1] for pair in pairs)]:
        origin = step.keys(joined).get(own.lower())
        if (_NAMES_A_TIME.search(own) and _NAMES_A_TIME.search(other)) or (
            origin and any(keys.get(other.lower()) == origin for keys in others)
        ):
            return True
    return False


def split_groups(model: Model) -> Iterator[Problem]:
    size, own_time = model.config["batch_size"], unquoted(str(model.node.event_time)).lower()
    for step in _steps(model):
        if any(model.settings.margins(model.parents[n].label) for n in step.rows.inputs):
            continue
        for kind, keys in step.groupings():
            fits = [step.fits(key) for key in keys]
            # A key that is the model's own event time is cut to the batch anyway.
            by_own_time = any(
                found is None and key.alias_or_name.lower() == own_time for key, found in zip(keys, fits, strict=True)
            )
            if not (by_own_time or any(map(step.origin, keys)) or any(size in (found or ()) for found in fits)):
                names = ", ".join(key.alias_or_name or key.sql(model.backend.dialect.grammar) for key in keys)
                what = f"{'A group' if kind == 'group by' else 'A window'}{f' by {names}' if names else ''}"
                fix = f"Add an input window under meta.strate.input_windows, or add the {size} to its keys."
                consequence = f"{what} can span batches, and each batch then sees only its own part."
                yield Problem(consequence, fix, _grouping_place(model, kind, keys))


def _grouping_place(model: Model, kind: str, keys: "list[exp.Expr]") -> str:
    """The clause that names these keys, else the first of its kind."""
    listed = r"\s*,\s*".join(rf"(\w+\.)?{re.escape(key.alias_or_name)}" for key in keys)
    named = rf"\b{'group' if kind == 'group by' else 'partition'}\s+by\s+{listed}\b(?!\s*,)"
    is_written = keys and re.search(named, model.node.raw_code, re.IGNORECASE)
    return named if is_written else r"\bgroup\s+by\b" if kind == "group by" else r"\bover\b"


def short_lookback(model: Model) -> Iterator[Problem]:
    if not model.node.is_microbatch or model.settings.repair:
        return
    size = USUAL_HOURS[model.config["batch_size"]]
    for parent, _ in microbatch_parents(model.project, model.node):
        parent_size = USUAL_HOURS[parent.config["batch_size"]]
        reach = parent.config["lookback"] * parent_size + max(0, parent_size - size)
        if model.config["lookback"] * size < reach:
            consequence = (
                f"{parent.label} rebuilds further back than this model does, so its late rows do not arrive here."
            )
            yield Problem(
                consequence, f"Set lookback to {-(-reach // size)}, or meta.strate.repair to true.", "lookback"
            )


def _steps(model: Model) -> "list[Step]":
    from strate.checking.event_times import EventTimes

    return EventTimes(model.batch_sql, model).selects if model.node.is_microbatch else []
