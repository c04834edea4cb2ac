"""DuckDB's catalog."""

from strate.backends.catalog import Catalog
from strate.templating.relation import Relation


class DuckDBCatalog(Catalog):
    def list_relations(self, schema: Relation) -> str:
        place = (
            f"lower(database_name) = lower({self.sql.literal(schema.database)})"
            f" and lower(schema_name) = lower({self.sql.literal(schema.schema)})"
        )
        return (
            f"select table_name, 'table' from duckdb_tables() where {place}"
            f" union all select view_name, 'view' from duckdb_views() where {place}"
        )

    def find_relation(self, relation: Relation) -> str:
        named = f"lower(table_name) = lower({self.sql.literal(relation.identifier)})"
        return f"select * from ({self.list_relations(relation)}) as listed where {named}"

    def list_functions(self, schema: Relation) -> str:
        return "select function_name from duckdb_functions() where not internal"

    def list_columns(self, schema: Relation) -> str:
        return (
            "select c.table_name, column_name, data_type, c.comment, coalesce(t.comment, v.comment)"
            " from duckdb_columns() as c left join duckdb_tables() as t on t.table_oid = c.table_oid"
            " left join duckdb_views() as v on v.view_oid = c.table_oid"
            f" where lower(c.database_name) = lower({self.sql.literal(schema.database)})"
            f" and lower(c.schema_name) = lower({self.sql.literal(schema.schema)}) order by column_index"
        )
