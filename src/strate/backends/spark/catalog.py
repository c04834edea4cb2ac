"""Spark's catalog and estimates."""

import re
from collections.abc import Sequence
from typing import Any

from strate.backends.catalog import Catalog
from strate.templating.relation import Relation


class SparkCatalog(Catalog):
    def list_schemas(self, database: str | None) -> str:
        return f"show schemas in {self.sql.quote(database)}" if database else "show schemas"

    def list_relations(self, schema: Relation) -> str:
        return f"show table extended in {schema.without_identifier().render()} like '*'"

    def find_relation(self, relation: Relation) -> str:
        # The pattern is a regular expression, so only a plain name is sure to match itself.
        name = str(relation.identifier).lower()
        pattern = name if name.isidentifier() and name.isascii() else "*"
        return f"show table extended in {relation.without_identifier().render()} like '{pattern}'"

    def listed_relations(self, rows: Sequence[Sequence[Any]]) -> Sequence[Sequence[Any]]:
        relations = []
        for _, name, is_temporary, information in rows:
            # The first match of each wins, since a comment or a view's text further down may have the same words.
            facts = dict(reversed(re.findall(r"^(Type|Provider): (\w+)$", information, re.MULTILINE)))
            kind = facts["Type"].lower() if facts.get("Type") in ("VIEW", "MATERIALIZED_VIEW") else "table"
            if not is_temporary:
                relations.append((name, kind, facts.get("Provider", "").lower() or None))
        return relations

    def list_functions(self, schema: Relation) -> str:
        return "show user functions"

    def explain(self, query: str) -> str:
        return f"explain cost {query}"

    def estimated(self, explanation: str) -> tuple[int | None, int | None]:
        """The sizes of the plan's tables. Spark gives 8 EiB for one whose size it does not know."""
        sizes = re.findall(r"Relation.*Statistics\(sizeInBytes=([\d.E+]+) ([KMGTPE]?)i?B", explanation)
        cut_short = "more characters" in explanation.partition("== Physical Plan ==")[0]
        if not sizes or cut_short or any(unit == "E" for _, unit in sizes):
            return None, None
        return sum(int(float(size) * 1024 ** " KMGTP".index(unit or " ")) for size, unit in sizes), None
