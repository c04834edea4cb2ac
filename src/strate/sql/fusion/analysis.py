"""Follows the filtered inputs through a query, and works out where the batch key must be added.

The invariant: a keyed query gives, for each batch, the rows that it would give for that batch alone, each with
that batch's key. A query that reads no filtered input gives the same rows in every batch and needs no key.
"""

from sqlglot import exp

from strate.sql.fusion import DeclinedError, Subject
from strate.sql.fusion.keyed_select import Additions, Keyed, KeyedSelect, clause_name
from strate.sql.fusion.vocabulary import refuse_unrepeatable
from strate.sql.parsing import filtered_input, is_hole, set_arguments, sources_of

Ctes = dict[str, Keyed | None]


class Analysis:
    def __init__(self, query: exp.Query, subject: Subject) -> None:
        self._subject = subject
        self._cte_names = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
        self.reads: list[exp.Select] = []
        self.additions: list[Additions] = []
        for node in query.walk():
            refuse_unrepeatable(node)
            if isinstance(node, exp.Table) and self._is_own_table(node):
                raise DeclinedError("it reads its own table")
        self.output = self._query(query, {})
        if len(self.reads) != sum(map(is_hole, query.walk())):
            raise DeclinedError("a filtered input is read in a way that is not understood")

    def _is_own_table(self, table: exp.Table) -> bool:
        schema, name = (part.lower() for part in self._subject.own_names)
        return table.name.lower() == name and (
            table.db.lower() == schema or (not table.db and name not in self._cte_names)
        )

    def _query(self, query: exp.Expr, ctes: Ctes) -> Keyed | None:
        ctes = self._with(query, ctes)
        if isinstance(query, exp.Select):
            return self._select(query, ctes)
        if isinstance(query, exp.SetOperation):
            return self._set_operation(query, ctes)
        if isinstance(query, exp.Subquery) and isinstance(query.this, exp.Query):
            keyed = self._query(query.this, ctes)
            self._refuse_extras(query, keyed, {"this", "alias", "order", "with_"}, ctes)
            return keyed
        for part in query.iter_expressions():
            if part.arg_key != "with_":
                self._refuse_inside(part, ctes)
        return None

    def _with(self, query: exp.Expr, ctes: Ctes) -> Ctes:
        clause = query.args.get("with_")
        if not clause:
            return ctes
        if clause.args.get("recursive"):
            raise DeclinedError("it is recursive")
        ctes = dict(ctes)
        for cte in clause.expressions:
            if cte.alias.lower() in ctes:
                raise DeclinedError(f"two CTEs are named {cte.alias}")
            keyed = ctes[cte.alias.lower()] = self._query(cte.this, ctes)
            if keyed and cte.alias_column_names:
                raise DeclinedError(f"the columns of {cte.alias} are renamed by position")
        return ctes

    def _source(self, source: exp.Expr, ctes: Ctes) -> Keyed | None:
        if not isinstance(source, exp.Table):
            return self._query(source, ctes)
        keyed = self._cte(source, ctes)
        self._refuse_extras(source, keyed, {"this", "alias"}, ctes)
        if source.this and not isinstance(source.this, exp.Identifier):
            self._refuse_inside(source.this, ctes)
        return keyed

    def _cte(self, table: exp.Table, ctes: Ctes) -> Keyed | None:
        name = table.name.lower()
        if table.db or name not in self._cte_names:
            return None
        if name not in ctes:
            raise DeclinedError(f"{table.name} is read where it may or may not mean the CTE")
        return ctes[name]

    def _refuse_extras(self, node: exp.Expr, keyed: Keyed | None, understood: set[str], ctes: Ctes) -> None:
        extras = set_arguments(node) - understood
        if keyed and (extras or node.alias_column_names):
            raise DeclinedError(f"it has {clause_name(extras) if extras else 'column aliases'} on a filtered input")
        for child in node.iter_expressions():
            if child.arg_key in extras:
                self._refuse_inside(child, ctes)

    def _refuse_inside(self, node: exp.Expr, ctes: Ctes) -> None:
        """What a row sees through a subquery would have to be cut to that row's batch."""
        for inner in node.walk(prune=lambda found: isinstance(found, exp.Query)):
            if isinstance(inner, exp.Query):
                reads_input = self._query(inner, ctes)
            else:
                reads_input = self._cte(inner, ctes) if isinstance(inner, exp.Table) else None
            if reads_input:
                raise DeclinedError("a subquery in an expression, a lateral or a nested join reads a filtered input")

    def _set_operation(self, query: exp.SetOperation, ctes: Ctes) -> Keyed | None:
        left, right = self._query(query.this, ctes), self._query(query.expression, ctes)
        self._refuse_extras(query, left or right, {"this", "expression", "distinct", "order", "with_"}, ctes)
        if not (left and right):
            if left or right:
                raise DeclinedError(f"one side of its {query.key.upper()} reads no filtered input")
            return None
        if left.after_key is None or left.after_key != right.after_key:
            raise DeclinedError(f"the sides of its {query.key.upper()} may differ in what follows a star")
        keeps_rows = isinstance(query, exp.Union) and not query.args.get("distinct")
        pairs = zip(left.names or (), right.names or (), strict=False)
        unique = all(names and len(set(names)) == len(names) for names in (left.names, right.names))
        times = (name for name, other in pairs if keeps_rows and unique and name in left.times and other in right.times)
        return Keyed(frozenset(times), left.after_key, left.names)

    def _select(self, select: exp.Select, ctes: Ctes) -> Keyed | None:
        sources = sources_of(select)
        keyed = [self._source(source, ctes) for source in sources]
        if (number := filtered_input(select)) is not None:
            plain = set_arguments(select) == {"expressions", "from_", "where"} and select.expressions == [exp.Star()]
            if not plain or any(keyed) or number >= len(self._subject.input_times):
                raise DeclinedError("a filtered input is read in a way that is not understood")
            self.reads.append(select)
            return Keyed(frozenset({self._subject.input_times[number].lower()}))
        for child in select.iter_expressions():
            parts = (
                [part for part in child.iter_expressions() if part is not child.this]
                if child.arg_key == "joins"
                else [child]
            )
            for part in parts if child.arg_key not in ("from_", "with_") else ():
                self._refuse_inside(part, ctes)
        if not any(keyed):
            return None
        return KeyedSelect(select, sources, keyed, self.additions).output()
