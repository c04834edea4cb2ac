"""Snowflake's catalog and estimates."""

import json

from strate.backends.catalog import Catalog
from strate.sql.names import is_name
from strate.templating.relation import Relation


class SnowflakeCatalog(Catalog):
    def list_schemas(self, database: str | None) -> str:
        name = str(database)
        return f"select schema_name from {name if is_name(name) else self.sql.quote(name)}.information_schema.schemata"

    def list_relations(self, schema: Relation) -> str:
        """SHOW OBJECTS stops at 10,000 rows, and a table that it missed would be replaced."""
        return self._relations(schema, "")

    def find_relation(self, relation: Relation) -> str:
        return self._relations(relation, f" and table_name = {self.sql.text(relation.key[2])}")

    def _relations(self, schema: Relation, narrowing: str) -> str:
        place = f"table_schema = {self.sql.text(schema.key[1])}{narrowing}"
        tables, views = (f"{schema.information_schema(view).render()} where {place}" for view in ("tables", "views"))
        kind = "case table_type when 'MATERIALIZED VIEW' then 'materialized_view' else 'table' end"
        others = f"select table_name, {kind} as kind from {tables} and table_type <> 'VIEW'"
        return (
            f"with others as ({others}) select * from others"
            f" union all select table_name, 'view' from {views} and table_name not in (select table_name from others)"
        )

    def list_columns(self, schema: Relation) -> str:
        columns, tables = (schema.information_schema(view).render() for view in ("columns", "tables"))
        return (
            f"select c.table_name, c.column_name, c.data_type, c.comment, t.comment from {columns} as c"
            f" join {tables} as t on t.table_schema = c.table_schema and t.table_name = c.table_name"
            f" where c.table_schema = {self.sql.text(schema.key[1])} order by c.ordinal_position"
        )

    def list_functions(self, schema: Relation) -> str:
        return f"select function_name from {schema.information_schema('functions').render()}"

    def explain(self, query: str) -> str:
        return f"explain using json {query}"

    def estimated(self, explanation: str) -> tuple[int | None, int | None]:
        totals = json.loads(explanation).get("GlobalStats", {})
        return totals.get("bytesAssigned"), totals.get("partitionsAssigned")
