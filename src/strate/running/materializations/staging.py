"""New rows wait in a staging relation, where they are checked, and are then written."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from strate.backends.client import Fault, WarehouseError
from strate.backends.dml import StagedRows
from strate.backends.table_spec import TableSpec
from strate.errors import StrateError, nearest
from strate.planning.writes import ReplaceAll, ReplaceKeys, ReplacePartitions, ReplaceWhere, Upsert, Write
from strate.running.events import counted
from strate.running.materializations.leftovers import staging_suffix
from strate.running.session import Session
from strate.sql.names import is_name, unquoted
from strate.sql.text import all_of
from strate.templating.column import Column
from strate.templating.relation import Relation


@contextmanager
def temporary(session: Session, like: Relation, kind: str | None = None) -> Iterator[Relation]:
    """A name for a staging relation, which is dropped afterwards."""
    name = session.warehouse.ddl.temporary if kind == "view" else session.warehouse.ddl.scratch
    staging = name(like, staging_suffix())
    staging = replace(staging, type=kind) if kind == "view" else staging
    try:
        yield staging
    except StrateError:
        # Elsewhere the rollback drops it.
        if not session.warehouse.capabilities.transactional_ddl:
            with suppress(StrateError):
                session.run(session.warehouse.ddl.unstage(staging))
        raise
    session.run(session.warehouse.ddl.unstage(staging))


@contextmanager
def staged(session: Session, query: str, target: Relation, design: TableSpec) -> Iterator[Relation]:
    with temporary(session, target, session.warehouse.ddl.staging_kind(design)) as staging:
        session.run(session.warehouse.ddl.stage(staging, query, design, session.find(target)))
        yield staging


def transfer_of(
    target: Relation, source: str, old: Sequence[Column], new: Sequence[Column], design: TableSpec
) -> StagedRows:
    """Write the columns that both sides have."""
    spelling = {column.name.lower(): column.name for column in new}
    shared = {column.name: spelling[column.name.lower()] for column in old if column.name.lower() in spelling}
    return StagedRows(
        target,
        source,
        list(shared),
        shared,
        target_columns=[column.name for column in old],
        source_columns=[column.name for column in new],
        config=design.config,
    )


def checked_statements(session: Session, write: Write, transfer: StagedRows) -> list[str]:
    """The statements of a write, after making sure that the new rows allow it."""
    warehouse = session.warehouse
    if isinstance(write, ReplaceKeys) and write.source_predicates:
        transfer = replace(
            transfer, source=f"(select * from {transfer.source} as all_rows where {all_of(write.source_predicates)})"
        )
    if isinstance(write, Upsert | ReplaceKeys) and write.keys:
        _refuse_unknown_keys(write.keys, transfer)
        _, *nulls = session.query(warehouse.dml.null_key_counts(write.keys, transfer)).rows[0]
        transfer = replace(
            transfer, null_keys=frozenset(key for key, count in zip(write.keys, nulls, strict=True) if count)
        )
    if isinstance(write, Upsert) and write.keys and write.updates:
        _refuse_ambiguous_keys(session, write, transfer)
    if isinstance(write, ReplaceWhere) and write.checked and write.predicates:
        _refuse_rows_outside(session, all_of(write.predicates), transfer)
    if isinstance(write, ReplacePartitions) and write.checked and write.listed:
        _refuse_rows_outside(session, warehouse.dml.in_listed_partitions(write), transfer)
    if isinstance(write, ReplacePartitions) and (listing := warehouse.dml.list_new_partitions(write, transfer)):
        transfer = replace(transfer, partitions=session.query(listing).rows)
    if isinstance(write, ReplaceWhere) and (listing := warehouse.dml.list_touched_partitions(write, transfer)):
        transfer = replace(transfer, partitions=session.query(listing).rows)
    if isinstance(write, ReplaceAll) and write.columns:
        wanted = {unquoted(name).lower() for name in write.columns}
        transfer = replace(transfer, columns=[name for name in transfer.columns if name.lower() in wanted])
    return warehouse.dml.write(write, transfer)


def _refuse_unknown_keys(keys: Sequence[str], transfer: StagedRows) -> None:
    known = {name.lower() for name in transfer.columns}
    for key in keys:
        if unquoted(key).lower() in known:
            continue
        if is_name(key):
            hint = nearest(key, transfer.columns) or f"Its columns: {', '.join(transfer.columns[:30])}."
            raise WarehouseError(
                f"unique_key names '{key}', which is not a column of the model.", Fault.INVALID, hint=hint
            )
        if all(unquoted(part).lower() in known for part in key.split(",")):
            hint = f"Write it as a list: {[part.strip() for part in key.split(',')]}."
            raise WarehouseError(f"unique_key is the text '{key}'.", Fault.INVALID, hint=hint)


def _refuse_ambiguous_keys(session: Session, write: Upsert, transfer: StagedRows) -> None:
    if not session.query(session.warehouse.dml.repeated_keys(write, transfer)).rows:
        return
    if rows := session.query(session.warehouse.dml.ambiguous_keys(write, transfer)).rows:
        keys = [
            ", ".join(f"{key} = {value}" for key, value in zip(write.keys, row, strict=False)) + f" ({row[-1]} rows)"
            for row in rows
        ]
        cause = f"Several new rows match one row of the table, so the merge has no single answer: {'; '.join(keys)}."
        raise WarehouseError(
            cause, Fault.DATA, hint="Nothing was written. Keep one row for each key in the model, or widen unique_key."
        )


def _refuse_rows_outside(session: Session, predicate: str, transfer: StagedRows) -> None:
    if count := session.query(session.warehouse.dml.rows_failing(predicate, transfer)).value:
        cause = f"outside-partitions: {counted(count, 'new row')} would fall outside what is replaced, {predicate}."
        raise WarehouseError(
            cause, Fault.DATA, hint="Nothing was written. Filter the model the same way, or widen what it replaces."
        )
