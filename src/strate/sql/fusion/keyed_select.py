"""One SELECT that reads a filtered input: whether a batch key keeps its batches apart, and where the key goes."""

from dataclasses import dataclass, field

import msgspec
from sqlglot import exp

from strate.sql.fusion import BATCH_KEY, DeclinedError
from strate.sql.fusion.vocabulary import has_grouping_column, is_aggregate, refuse_unknown
from strate.sql.parsing import is_one_column, own_nodes, set_arguments, sources_of, star_of

_CLAUSES = {
    "expressions",
    "from_",
    "joins",
    "laterals",
    "where",
    "group",
    "having",
    "qualify",
    "windows",
    "distinct",
    "order",
    "with_",
    "hint",
}


class Keyed(msgspec.Struct, frozen=True):
    """What is known of a keyed query's output."""

    after_key: int | None = 0
    """How many columns follow the key, if that is known."""


@dataclass
class Additions:
    """Where one SELECT gains the key."""

    select: exp.Select
    key: str = BATCH_KEY
    """In this and the conditions, `{start:end}` stands for that part of the user's text."""
    appends_key: bool = True
    join_conditions: dict[int, str] = field(default_factory=dict)
    """What to add to each join's condition, by its position. For USING, the text is empty."""
    row_conditions: list[str] = field(default_factory=list)
    keyless_stars: list[exp.Expr] = field(default_factory=list)
    """The projections whose star must leave the key out, since it would not give it exactly once."""


class KeyedSelect:
    def __init__(
        self, select: exp.Select, sources: list[exp.Expr], keyed: list[Keyed | None], additions: list[Additions]
    ) -> None:
        self._select, self._sources, self._keyed = select, sources, keyed
        self._aliases = [source.alias_or_name.lower() for source in sources]
        self._additions = Additions(select)
        additions.append(self._additions)
        self._carrier: int | None = None
        """The source whose key is the key of every joined row, if one is."""
        self._keys_in_star = 1

    def output(self) -> Keyed:
        select = self._select
        if extras := set_arguments(select) - _CLAUSES:
            raise DeclinedError(f"it has {clause_name(extras)}")
        nodes = own_nodes(select)
        for node in nodes:
            refuse_unknown(node)
        self._refuse_whole_rows()
        self._check_grouping(nodes)
        self._join()
        return Keyed(self._project())

    def _refuse_whole_rows(self) -> None:
        """Decline where a whole row is used as one value, since that value would now include the key."""
        select = self._select
        keyed = {alias for alias, found in zip(self._aliases, self._keyed, strict=True) if found and alias}
        outside = {
            id(node) for node in (*self._sources, select.args.get("with_")) if isinstance(node, exp.Subquery | exp.With)
        }
        for node in select.walk(prune=lambda found: id(found) in outside and not self._may_be_lateral(found)):
            own = node.parent_select is select
            if isinstance(node, exp.Column) and not node.table and node.name.lower() in keyed:
                raise DeclinedError(f"{node.name} may stand for a whole row")
            if isinstance(node, exp.Column | exp.Star) and star_of(node) and not isinstance(node.parent, exp.Column):
                table = node.text("table").lower()
                counted = isinstance(node.parent, exp.Count) and not table
                if (table in keyed or (own and not table)) and not counted and node.parent is not select:
                    raise DeclinedError("a star is used inside an expression")
            if not own and node is not select and is_aggregate(node) and (columns := list(node.find_all(exp.Column))):
                inner = node.parent_select
                local = {source.alias_or_name.lower() for source in sources_of(inner)} if inner else set()
                if not local or all(column.table.lower() in keyed - local for column in columns):
                    raise DeclinedError("a subquery aggregates the outer query's rows")

    def _may_be_lateral(self, source: exp.Expr) -> bool:
        """Some warehouses let a subquery in FROM see the sources before it without saying LATERAL."""
        positions = [index for index, found in enumerate(self._sources) if found is source]
        return bool(positions and positions[0] and not self._keyed[positions[0]])

    def _check_grouping(self, nodes: list[exp.Expr]) -> None:
        select, group = self._select, self._select.args.get("group")
        if group is None:
            if select.args.get("having") or any(map(is_aggregate, nodes)):
                raise DeclinedError("it aggregates without GROUP BY, which gives a row even for an empty batch")
        elif set_arguments(group) - {"expressions", "all"} or group.find(
            exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple
        ):
            raise DeclinedError("it has grouping sets, whose totals give a row even for an empty batch")
        elif group.args.get("all") and not has_grouping_column(select.expressions):
            raise DeclinedError("its GROUP BY ALL may have no column to group by")
        clauses = [select.args.get(name) for name in ("group", "order", "distinct")]
        by_position = any(literal.is_int for clause in clauses if clause for literal in clause.find_all(exp.Literal))
        if by_position and any(map(star_of, select.expressions)):
            raise DeclinedError("it counts columns by position after a star")

    def _join(self) -> None:
        additions, joins = self._additions, self._select.args.get("joins") or []
        self._carrier = 0 if self._keyed[0] else None
        carriers = [0] if self._keyed[0] else []
        for position, join in enumerate(joins, 1):
            side, kind, right = join.side.upper(), join.kind.upper(), self._keyed[position]
            if not carriers and not right:
                continue
            self._check_join(join, bool(carriers), bool(right))
            if not right:
                continue
            if carriers and join.args.get("using"):
                if self._keys_in_star > 1:
                    raise DeclinedError("it joins filtered inputs with both ON and USING")
                additions.join_conditions[position] = ""
            elif carriers:
                self._refuse_lateral(position)
                same_batch = f"{self._key_of(carriers)} = {self._key_of([position])}"
                if join.args.get("on"):
                    additions.join_conditions[position] = same_batch
                else:
                    additions.row_conditions.append(same_batch)
                self._keys_in_star += kind not in ("SEMI", "ANTI")
            carriers = (
                [position] if side == "RIGHT" or not carriers else [*carriers, position] if side == "FULL" else carriers
            )
        has_commas = any(not (join.args.get("on") or join.args.get("using")) for join in joins)
        # Warehouses differ in what is on the left of a join that follows a comma.
        if has_commas and "" in additions.join_conditions.values():
            raise DeclinedError("it mixes a cross join with USING")
        if has_commas and any(join.side.upper() in ("RIGHT", "FULL") for join in joins):
            raise DeclinedError("it mixes a cross join with a right or full join")
        self._carrier = carriers[0] if len(carriers) == 1 else None
        if self._keys_in_star > 1:
            additions.key = self._key_of(carriers)

    def _check_join(self, join: exp.Join, left: bool, right: bool) -> None:
        side, kind, method = join.side.upper(), join.kind.upper(), join.method.upper()
        if (method and not (method == "ASOF" and not right)) or kind not in (
            "",
            "INNER",
            "OUTER",
            "CROSS",
            "SEMI",
            "ANTI",
        ):
            raise DeclinedError(f"it has a {method or kind} join")
        if (side == "RIGHT" and kind in ("SEMI", "ANTI")) or set_arguments(join) - {
            "this",
            "on",
            "using",
            "side",
            "kind",
            "method",
        }:
            raise DeclinedError("it has a kind of join that is not understood")
        if right and not (join.args.get("on") or join.args.get("using")) and (side or kind in ("SEMI", "ANTI")):
            raise DeclinedError("it has an outer join without a condition")
        keeps_left = side in ("LEFT", "FULL") or kind in ("SEMI", "ANTI")
        if (keeps_left and not left) or (side in ("RIGHT", "FULL") and not right):
            raise DeclinedError("an outer join keeps rows of an unfiltered input, which every batch would repeat")

    def _refuse_lateral(self, position: int) -> None:
        source = self._sources[position]
        inner = {found.alias_or_name.lower() for found in source.find_all(exp.Table, exp.Subquery)}
        if any(
            column.table.lower() in set(self._aliases[:position]) - inner - {""}
            for column in source.find_all(exp.Column)
        ):
            raise DeclinedError("a lateral subquery reads a filtered input")

    def _key_of(self, positions: list[int]) -> str:
        keys = []
        for position in positions:
            source = self._sources[position]
            name = source.args["alias"].this if source.alias else source.this
            if not isinstance(name, exp.Identifier) or self._aliases.count(self._aliases[position]) > 1:
                raise DeclinedError("filtered inputs are joined without an alias each")
            keys.append(f"{{{name.meta['start']}:{name.meta['end'] + 1}}}.{BATCH_KEY}")
        return keys[0] if len(keys) == 1 else f"coalesce({', '.join(keys)})"

    def _project(self) -> int | None:
        """See that the output has the key exactly once, and return how many columns follow it."""
        projections = self._select.expressions
        carrying, gives_one_key = [], True
        for index, projection in enumerate(projections):
            if not (star := star_of(projection)):
                continue
            if set_arguments(star) - {"except_", "replace", "rename"}:
                raise DeclinedError("a star picks columns by pattern")
            table = projection.text("table").lower()
            source = self._aliases.index(table) if table in self._aliases else None
            if not table or (source is not None and self._keyed[source]):
                gives_one_key &= source == self._carrier if table else self._keys_in_star == 1
                carrying.append(index)
        if len(carrying) > 1 or not gives_one_key:
            self._additions.keyless_stars = [projections[index] for index in carrying]
            return 0
        self._additions.appends_key = not carrying
        if not carrying:
            return 0
        starred, *later = projections[carrying[0] :]
        alone = len(self._sources) == 1 and not self._select.args.get("laterals")
        qualified = bool(starred.text("table")) and all(self._additions.join_conditions.values())
        whole = self._keyed[self._carrier] if self._carrier is not None else None
        if not whole or whole.after_key is None or not (alone or qualified) or not all(map(is_one_column, later)):
            return None
        may_drop_some = whole.after_key and any(star.args.get("except_") for star in starred.find_all(exp.Star))
        return None if may_drop_some else whole.after_key + len(later)


def clause_name(arguments: set[str]) -> str:
    return " and ".join(name.rstrip("_s").replace("_", " ").upper() for name in sorted(arguments))
