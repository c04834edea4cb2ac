"""`on_schema_change`: bringing a table's columns and the new rows' columns together, by name and ignoring case."""

from collections.abc import Sequence

from strate.backends.client import Fault, WarehouseError
from strate.backends.table_spec import TableSpec
from strate.running.session import Session
from strate.templating.column import Column
from strate.templating.relation import Relation


def reconcile(
    session: Session,
    mode: str,
    target: Relation,
    old: Sequence[Column],
    new: Sequence[Column],
    design: TableSpec | None = None,
) -> list[Column]:
    """Change the table as the mode says, and give its columns afterwards."""
    warehouse = session.warehouse
    before, after = ({column.name.lower(): column for column in columns} for columns in (old, new))
    added = [column for name, column in after.items() if name not in before]
    removed = [column for name, column in before.items() if name not in after]
    retyped = [
        (column, after[name]) for name, column in before.items() if name in after and _differs(column, after[name])
    ]
    if mode == "fail" and (added or removed or retyped):
        changes = [
            *(f"{column.name} is new" for column in added),
            *(f"{column.name} is gone" for column in removed),
            *(f"{was.name} was {was.exact_type} and is {now.exact_type}" for was, now in retyped),
        ]
        hint = "Run with --full-refresh, or set on_schema_change to append_new_columns or sync_all_columns."
        raise WarehouseError(
            f"The columns changed and on_schema_change is 'fail': {'; '.join(changes)}.", Fault.INVALID, hint=hint
        )
    if mode == "ignore" and removed and warehouse.capabilities.demands_all_columns:
        hint = "Put it back, use --full-refresh, or set on_schema_change to append_new_columns or sync_all_columns."
        raise WarehouseError(
            f"The table has {', '.join(c.name for c in removed)}, which the model no longer gives.",
            Fault.INVALID,
            hint=hint,
        )
    session.widen_strings(new, target, old)
    if mode in ("ignore", "fail"):
        return list(old)
    if added:
        session.run(warehouse.ddl.add_columns(target, added))
    if mode == "append_new_columns":
        return [*old, *added]
    types = {was.name: now for was, now in retyped}
    kept = [type(c).from_description(c.name, types.get(c.name, c).exact_type) for c in old if c not in removed]
    if design and (removed or retyped) and (rewriting := warehouse.ddl.rewrite(target, [*kept, *added], design)):
        session.run(rewriting)
        return [*kept, *added]
    alterations = warehouse.ddl.drop_columns(target, removed) if removed else []
    for was, now in retyped:
        alterations += warehouse.ddl.retype_column(target, was.name, now.exact_type)
    if (
        alterations
        and (listing := warehouse.ddl.list_dependents(target))
        and (obstacles := session.query(listing).rows)
    ):
        alterations = warehouse.ddl.alter_with_dependents(target, obstacles, alterations, removed)
    session.run(alterations)
    return [*kept, *added]


def _differs(old: Column, new: Column) -> bool:
    """Text of another length is no change: a longer one widens the column in every mode."""
    return old.exact_type.lower() != new.exact_type.lower() and not (old.is_string() and new.is_string())
