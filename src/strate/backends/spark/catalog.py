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
            # Reversed, so that a line of a comment or of a view's text does not stand in for the first.
            facts = dict(reversed(re.findall(r"^(Type|Provider): (\w+)$", information, re.MULTILINE)))
            kind = facts["Type"].lower() if facts.get("Type") in ("VIEW", "MATERIALIZED_VIEW") else "table"
            if not is_temporary:
                relations.append((name, kind, facts.get("Provider", "").lower() or None))
        return relations

    def explain(self, query: str) -> str:
        return f"explain cost {query}"

    def estimated(self, explanation: str) -> tuple[int | None, int | None]:
        """The sizes of the plan's tables. Spark gives 8 EiB for one whose size it does not know."""
        sizes = re.findall(r"Relation.*Statistics\(sizeInBytes=([\d.E+]+) ([KMGTPE]?)i?B", explanation)
        cut_short = "more characters" in explanation.partition("== Physical Plan ==")[0]
        known = sizes and not cut_short and all(unit != "E" for _, unit in sizes)
        return sum(
            int(float(size) * 1024 ** " KMGTP".index(unit or " ")) for size, unit in sizes
        ) if known else None, None
