"""Listings are not SQL here, since only the connection knows which of the file's schemas stand for which database."""

import re
from urllib.parse import quote, unquote

from strate.backends.catalog import Catalog
from strate.sql.text import without_comments
from strate.templating.relation import Relation

_LISTING = re.compile(r"list (schemas|relations) of '(.*)/(.*)'")


class RehearsalCatalog(Catalog):
    def list_schemas(self, database: str | None) -> str:
        return _listing("schemas", database, None)

    def list_relations(self, schema: Relation) -> str:
        return _listing("relations", schema.database, schema.schema)


def _listing(what: str, database: str | None, schema: str | None) -> str:
    return f"list {what} of '{quote(database or '', safe='')}/{quote(schema or '', safe='')}'"


def read_listing(sql: str, grammar: str) -> tuple[str, str, str] | None:
    """What is to be listed, with the database and the schema. It is None for any other statement."""
    found = _LISTING.search(sql) and _LISTING.fullmatch(without_comments(sql, grammar).strip())
    return (found[1], unquote(found[2]), unquote(found[3])) if found else None
