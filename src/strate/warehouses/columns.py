"""The standard statements that declare and change columns."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from strate.templating.column import Column
from strate.templating.relation import Relation
from strate.warehouses.bookkeeping import Bookkeeping
from strate.warehouses.design import Design

RETYPED_SUFFIX = "__strate_retyped"
"""A column's values in their new type."""


class Columns(Bookkeeping):
    constraint_types: ClassVar[frozenset[str]] = frozenset(
        {"not_null", "unique", "primary_key", "foreign_key", "check", "custom"}
    )

    def add_columns(self, relation: Relation, columns: Sequence[Column]) -> list[str]:
        return [f"alter table {relation.render()} add column {self.quote(c.name)} {c.exact_type}" for c in columns]

    def drop_columns(self, relation: Relation, columns: Sequence[Column]) -> list[str]:
        return [f"alter table {relation.render()} drop column {self.quote(column.name)}" for column in columns]

    def retype_column(self, relation: Relation, name: str, data_type: str) -> list[str]:
        column = self.quote(name)
        converted = self.cast(column, data_type)
        return [f"alter table {relation.render()} alter column {column} type {data_type} using {converted}"]

    def widen_column(self, relation: Relation, name: str, data_type: str) -> list[str]:
        """Let a text column take longer values."""
        return self.retype_column(relation, name, data_type)

    def retype_by_copying(self, relation: Relation, name: str, data_type: str) -> list[str]:
        """For a warehouse that cannot convert a column in place. The column moves to the end."""
        table, column, copy = relation.render(), self.quote(name), self.quote(name + RETYPED_SUFFIX)
        return [
            f"alter table {table} add column {copy} {data_type}",
            f"update {table} set {copy} = {self.cast(column, data_type)} where true",
            f"alter table {table} drop column {column}",
            self.rename_column(relation, name + RETYPED_SUFFIX, name),
        ]

    def rename_column(self, relation: Relation, old: str, new: str) -> str:
        return f"alter table {relation.render()} rename column {self.quote(old)} to {self.quote(new)}"

    def rewrite(self, relation: Relation, columns: Sequence[Column], design: Design) -> list[str] | None:
        """Leave only these columns, with these types, on a warehouse that does not drop or retype one in place."""
        return None

    def list_obstacles(self, relation: Relation) -> str | None:
        """Rows for what keeps the table's columns from being dropped or retyped; None if nothing can."""
        return None

    def around_obstacles(
        self, relation: Relation, obstacles: Sequence[Sequence[Any]], changes: list[str], dropped: Sequence[Column]
    ) -> list[str]:
        """The changes, between statements that remove the obstacles and put them back."""
        return changes

    def declared_name(self, column: Mapping[str, Any]) -> str:
        return self.quote(column["name"]) if column.get("quote") else str(column["name"])

    def declared_type(self, column: Mapping[str, Any], design: Design) -> str:
        aliased = design.config.get("contract", {}).get("alias_types", True)
        return self.dialect.column_class.translate_type(column["data_type"]) if aliased else str(column["data_type"])

    def definitions(self, design: Design) -> list[str]:
        def rules(constraints: Sequence[Mapping[str, Any]]) -> list[str]:
            return [self.constraint(rule) for rule in constraints if rule["type"] in self.constraint_types]

        return [
            " ".join((self.declared_name(column), self.declared_type(column, design), *rules(column["constraints"])))
            for column in design.columns.values()
        ] + rules(design.constraints)

    def constraint(self, rule: Mapping[str, Any]) -> str:
        """On one column, or on the table if the rule has `columns`."""
        kind, expression = rule["type"], rule["expression"] or ""
        named = f"constraint {rule['name']} " if rule["name"] and "columns" in rule else ""
        columns = f" ({', '.join(rule['columns'])})" if rule.get("columns") else ""
        if kind == "check":
            return f"{named}check ({expression})"
        if kind == "foreign_key":
            parent = f"{rule['to']} ({', '.join(rule['to_columns'])})" if rule["to"] else expression
            return f"{named}{f'foreign key{columns} ' if columns else ''}references {parent}"
        if kind == "custom":
            return f"{named}{expression}"
        return f"{named}{kind.replace('_', ' ')}{columns} {expression}".rstrip()
