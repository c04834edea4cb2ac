"""Checks each part of a query that reads a filtered input, and works out where the batch key must be added.

The invariant: a keyed query gives, for each batch, the rows that it would give for that batch alone, each with
that batch's key. A query that reads no filtered input gives the same rows in every batch and needs no key.
"""

from sqlglot import exp

from strate.sql.fusion import DeclinedError, Subject
from strate.sql.fusion.keyed_select import Additions, Keyed, KeyedSelect, clause_name
from strate.sql.fusion.vocabulary import refuse_unrepeatable
from strate.sql.lineage import Lineage
from strate.sql.parsing import filtered_input, is_hole, set_arguments, sources_of


class Analysis:
    def __init__(self, query: exp.Query, lineage: Lineage, subject: Subject) -> None:
        self._subject, self._lineage = subject, lineage
        self._keyed_ctes: dict[int, Keyed | None] = {}
        self.reads: list[exp.Select] = []
        self.additions: list[Additions] = []
        for node in query.walk():
            refuse_unrepeatable(node)
            if isinstance(node, exp.Table) and self._is_own_table(node):
                raise DeclinedError("it reads its own table")
        self.output = self._query(query)
        if len(self.reads) != sum(map(is_hole, query.walk())):
            raise DeclinedError("a filtered input is read in a way that is not understood")

    def _is_own_table(self, table: exp.Table) -> bool:
        schema, name = (part.lower() for part in self._subject.own_names)
        return table.name.lower() == name and (
            table.db.lower() == schema or (not table.db and not self._lineage.cte_of(table))
        )

    def _query(self, query: exp.Expr) -> Keyed | None:
        self._with(query)
        if isinstance(query, exp.Select):
            return self._select(query)
        if isinstance(query, exp.SetOperation):
            return self._set_operation(query)
        if isinstance(query, exp.Subquery) and isinstance(query.this, exp.Query):
            keyed = self._query(query.this)
            self._refuse_extras(query, keyed, {"this", "alias", "order", "with_"})
            return keyed
        for part in query.iter_expressions():
            if part.arg_key != "with_":
                self._refuse_inside(part)
        return None

    def _with(self, query: exp.Expr) -> None:
        clause = query.args.get("with_")
        if clause and clause.args.get("recursive"):
            raise DeclinedError("it is recursive")
        for cte in clause.expressions if clause else ():
            # Warehouses differ in which of the two a name then means.
            if self._lineage.may_shadow_another(cte):
                raise DeclinedError(f"two CTEs are named {cte.alias}")
            keyed = self._keyed_ctes[id(cte)] = self._query(cte.this)
            if keyed and cte.alias_column_names:
                raise DeclinedError(f"the columns of {cte.alias} are renamed by position")

    def _source(self, source: exp.Expr) -> Keyed | None:
        if not isinstance(source, exp.Table):
            return self._query(source)
        keyed = self._cte(source)
        self._refuse_extras(source, keyed, {"this", "alias"})
        if source.this and not isinstance(source.this, exp.Identifier):
            self._refuse_inside(source.this)
        return keyed

    def _cte(self, table: exp.Table) -> Keyed | None:
        if id(cte := self._lineage.cte_of(table)) in self._keyed_ctes:
            return self._keyed_ctes[id(cte)]
        # What the name means does not matter if none of the candidates reads a filtered input.
        candidates = [] if table.db else self._lineage.ctes_named(table.name)
        if any(id(cte) not in self._keyed_ctes or self._keyed_ctes[id(cte)] for cte in candidates):
            raise DeclinedError(f"{table.name} is read where it may or may not mean the CTE")
        return None

    def _refuse_extras(self, node: exp.Expr, keyed: Keyed | None, understood: set[str]) -> None:
        extras = set_arguments(node) - understood
        if keyed and (extras or node.alias_column_names):
            raise DeclinedError(f"it has {clause_name(extras) if extras else 'column aliases'} on a filtered input")
        for child in node.iter_expressions():
            if child.arg_key in extras:
                self._refuse_inside(child)

    def _refuse_inside(self, node: exp.Expr) -> None:
        """Decline if a subquery in the node reads a filtered input, since it would see the rows of other batches."""
        for inner in node.walk(prune=lambda found: isinstance(found, exp.Query)):
            if isinstance(inner, exp.Query):
                reads_input = self._query(inner)
            else:
                reads_input = self._cte(inner) if isinstance(inner, exp.Table) else None
            if reads_input:
                raise DeclinedError("a subquery in an expression, a lateral or a nested join reads a filtered input")

    def _set_operation(self, query: exp.SetOperation) -> Keyed | None:
        left, right = self._query(query.this), self._query(query.expression)
        self._refuse_extras(query, left or right, {"this", "expression", "distinct", "order", "with_"})
        if not (left and right):
            if left or right:
                raise DeclinedError(f"one side of its {query.key.upper()} reads no filtered input")
            return None
        if left.after_key is None or left.after_key != right.after_key:
            raise DeclinedError(f"the sides of its {query.key.upper()} may differ in what follows a star")
        return left

    def _select(self, select: exp.Select) -> Keyed | None:
        sources = sources_of(select)
        keyed = [self._source(source) for source in sources]
        if (number := filtered_input(select)) is not None:
            plain = set_arguments(select) == {"expressions", "from_", "where"} and select.expressions == [exp.Star()]
            if not plain or any(keyed) or number >= len(self._subject.input_times):
                raise DeclinedError("a filtered input is read in a way that is not understood")
            self.reads.append(select)
            return Keyed()
        for child in select.iter_expressions():
            parts = (
                [part for part in child.iter_expressions() if part is not child.this]
                if child.arg_key == "joins"
                else [child]
            )
            for part in parts if child.arg_key not in ("from_", "with_") else ():
                self._refuse_inside(part)
        if not any(keyed):
            return None
        return KeyedSelect(select, sources, keyed, self.additions).output()
