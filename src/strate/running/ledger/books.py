"""strate's own tables in a schema: made on first use, and done without if the role may not make them."""

from collections.abc import Mapping

from strate.backends.client import Fault, WarehouseError
from strate.messages import Code
from strate.running.run import Run
from strate.templating.relation import Relation


def book_beside(relation: Relation, name: str) -> Relation:
    return relation.incorporate(path={"identifier": name}, type="table")


def table_name(relation: Relation) -> str:
    return relation.key[2]


def open_book(run: Run, book: Relation, columns: Mapping[str, str]) -> bool:
    session = run.session
    with run.book_lock:
        if session.find(book):
            return True
        try:
            session.run(run.warehouse.state_tables.create(book, columns))
        except WarehouseError as error:
            # Another run may have made it in the same instant.
            session.forget_catalog()
            if not session.find(book):
                return do_without(run, book, error)
        session.created(book, "table")
        return True


def do_without(run: Run, book: Relation, error: WarehouseError) -> bool:
    if error.fault is not Fault.DENIED:
        raise error
    consequence = "As in dbt, missed batches are not caught up and two runs are not kept apart."
    run.log.warn(
        Code.LEDGER_UNAVAILABLE,
        f"{book} cannot be used: {error.cause}\n{consequence} Let the role create and change that table.",
    )
    return False
