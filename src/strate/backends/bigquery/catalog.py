"""BigQuery's catalog, which its API lists free of charge."""

from strate.backends.bigquery.calls import api_call
from strate.backends.catalog import Catalog
from strate.templating.relation import Relation


class BigQueryCatalog(Catalog):
    def list_schemas(self, database: str | None) -> str:
        return api_call("list_datasets", database)

    def list_relations(self, schema: Relation) -> str:
        return api_call("list_tables", f"{schema.database}.{schema.schema}")

    def find_relation(self, relation: Relation) -> str:
        return api_call("find_table", f"{relation.database}.{relation.schema}", relation.identifier)
