"""Rules about what a model's Write does to its table."""

from collections.abc import Iterator

from strate.checking.model import Model, Problem
from strate.planning.partitions import partition_columns
from strate.planning.writes import SOURCE_ALIAS, Append, ReplaceAll, Upsert
from strate.sql.names import names_in, unquoted

_STRATEGY = "incremental_strategy"


def unsupported_strategy(model: Model) -> Iterator[Problem]:
    if error := model.refusal or model.fault:
        yield Problem(error.cause, error.hint, _STRATEGY, "error")


def overwrites_whole_table(model: Model) -> Iterator[Problem]:
    if isinstance(model.write, ReplaceAll):
        effect = "Here insert_overwrite replaces the whole table"
        by_key = "Use delete+insert with the date column as unique_key, or microbatch."
        by_partition = "Set partition_by so that only partitions are replaced, or use delete+insert or microbatch."
        yield from _if_partial(model, effect, by_partition if _can_partition(model) else by_key)


def deletes_history(model: Model) -> Iterator[Problem]:
    write = model.write
    if isinstance(write, Upsert) and str(write.by_source_action).lower() == "delete" and not write.by_source_condition:
        fix = "Limit the delete with not_matched_by_source_condition, or select every row."
        yield from _if_partial(model, "The merge deletes every row that the new rows lack", fix)


def _if_partial(model: Model, effect: str, fix: str) -> Iterator[Problem]:
    full, incremental = model.sql(incremental=False), model.sql(incremental=True)
    if full == incremental and (full is not None or "is_incremental" not in model.node.raw_code):
        return
    from strate.checking.narrowing import narrowing

    answer = narrowing(full, incremental, model.backend.dialect.grammar, model.project.relation(model.node))
    if answer == "certain":
        yield Problem(
            f"{effect}, and the SQL selects less when is_incremental(): the rest is erased.",
            fix,
            "is_incremental",
            "error",
        )
    elif answer == "possible":
        yield Problem(
            f"{effect}. If the SQL selects less when is_incremental(), the rest is erased.", fix, "is_incremental"
        )


def merge_without_key(model: Model) -> Iterator[Problem]:
    if isinstance(model.write, Append) and model.strategies.name(model.config) == "merge":
        lacks_append = not model.strategies.has("append")
        is_error = lacks_append and model.config[_STRATEGY] == "merge"
        if not model.config[_STRATEGY] and _selects_nothing_twice(model):
            return
        to_append = f"leave {_STRATEGY} unset" if is_error else f"set {_STRATEGY}='append'"
        otherwise = "waive this rule" if lacks_append and not is_error else to_append
        consequence = "A merge without a unique_key only appends, so a row that is selected again is doubled."
        fix = f"Set unique_key or, if appending is intended, {otherwise}."
        yield Problem(consequence, fix, f"{_STRATEGY}|materialized", "error" if is_error else "warning")


def _selects_nothing_twice(model: Model) -> bool:
    from strate.checking.narrowing import selects_only_new_rows

    this = model.project.relation(model.node)
    return selects_only_new_rows(model.sql(incremental=True), model.backend.dialect.grammar, this)


def partition_filter_required(model: Model) -> Iterator[Problem]:
    if _demands_filter(model) and (column := _unbounded_partition(model)):
        consequence = f"The table requires a partition filter and the merge has none on {column}: it would scan it all."
        yield Problem(consequence, _bound(model, column), "require_partition_filter", "error")


def unbounded_merge(model: Model) -> Iterator[Problem]:
    if not _demands_filter(model) and (column := _unbounded_partition(model)):
        yield Problem("Every merge scans all the partitions of the table.", _bound(model, column), "unique_key")


def subquery_predicate(model: Model) -> Iterator[Problem]:
    if model.strategies.bills_by_partition:
        for predicate in _partition_predicates(model):
            names = names_in(predicate, model.backend.dialect.grammar)
            if any(name == "select" or qualifier == SOURCE_ALIAS.lower() for qualifier, name in names):
                consequence = f"The predicate `{predicate}` depends on other rows, so it prunes nothing."
                fix = "Compare the column with a constant, worked out beforehand with run_query if need be."
                yield Problem(consequence, fix, "predicates")


def _can_partition(model: Model) -> bool:
    return "partition_by" in model.backend.dialect.config_keys


def _demands_filter(model: Model) -> bool:
    key = "require_partition_filter"
    return key in model.backend.dialect.config_keys and bool(model.config.get(key))


def _partition_predicates(model: Model) -> list[str]:
    columns = partition_columns(model.config)
    if not (isinstance(model.write, Upsert) and columns):
        return []
    wanted = {*(unquoted(column).lower() for column in columns), "_partitiontime", "_partitiondate"}
    source, grammar = model.write.source_alias.lower(), model.backend.dialect.grammar
    return [
        predicate
        for predicate in model.write.predicates
        if any(name in wanted and qualifier != source for qualifier, name in names_in(predicate, grammar))
    ]


def _unbounded_partition(model: Model) -> str | None:
    """A by-source action has to see the whole table."""
    write, columns = model.write, partition_columns(model.config)
    merges = isinstance(write, Upsert) and not write.by_source_action and _can_partition(model)
    return columns[0] if merges and columns and not _partition_predicates(model) else None


def _bound(model: Model, column: str) -> str:
    assert isinstance(model.write, Upsert)
    example = f"{model.write.target_alias}.{column} >= <the oldest value that can still change>"
    return f'Add incremental_predicates=["{example}"]; an older key would then be inserted again.'
