"""What a killed run can leave beside a table, on a warehouse that does not roll DDL back."""

import re
import time
from secrets import token_hex

from strate.backends.ddl import NEXT_SUFFIX, RETYPED_SUFFIX, SPARE_SUFFIX
from strate.backends.table_spec import TableSpec
from strate.messages import Code
from strate.running.ledger.store import ASIDE_SUFFIX
from strate.running.run import Run
from strate.running.session import Session
from strate.templating.column import Column
from strate.templating.relation import Relation

_STAGING = re.compile(r"__strate_tmp_([0-9a-f]{8})[0-9a-f]{6}$", re.IGNORECASE)
_ABANDONED_SECONDS = 24 * 3600


def staging_suffix() -> str:
    """With the time, by which a later run knows that it is abandoned."""
    return f"__strate_tmp_{int(time.time()):08x}{token_hex(3)}"


def clear_leftovers(run: Run, table: Relation, *, is_locked: bool) -> None:
    """Without the table's lock, what looks left over may be another run's work, so only old staging tables go."""
    session, warehouse = run.session, run.warehouse
    if warehouse.capabilities.transactional_ddl:
        return
    owners = table, warehouse.ddl.beside(table, ASIDE_SUFFIX)
    for relation in session.relations(table):
        if found := _STAGING.search(str(relation.identifier)):
            is_own = any(warehouse.ddl.beside(owner, found[0]).key == relation.key for owner in owners)
            if is_own and (is_locked or int(found[1], 16) < time.time() - _ABANDONED_SECONDS):
                session.drop(relation)
    spare, built = (warehouse.ddl.beside(table, suffix) for suffix in (SPARE_SUFFIX, NEXT_SUFFIX))
    if not is_locked or not (session.find(spare) or session.find(built)):
        return
    session.forget_catalog()  # it may be from before the lock
    if session.find(spare) and not session.find(table):
        session.run(warehouse.ddl.swap_in(spare, table, TableSpec(), None))
        session.forget_catalog()
        run.log.warn(
            Code.TABLE_RESTORED, f"A run died while replacing {table}. Its rows were put back from {spare.identifier}."
        )
    for relation in filter(session.find, (spare, built)):
        session.drop(relation)


def settled_columns(session: Session, table: Relation) -> list[Column]:
    """The table's columns, once a change of type that stopped halfway is undone or, if it is past that, finished."""
    columns, warehouse = session.columns(table), session.warehouse
    names = {column.name for column in columns}
    copies = [column for column in columns if column.name.endswith(RETYPED_SUFFIX)]
    for copy in copies:
        if (name := copy.name.removesuffix(RETYPED_SUFFIX)) in names:
            session.run(warehouse.ddl.drop_columns(table, [copy]))
        else:
            session.execute(warehouse.ddl.rename_column(table, copy.name, name))
    return session.columns(table) if copies else columns
