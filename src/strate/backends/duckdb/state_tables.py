"""How DuckDB takes the rows of strate's own tables."""

from collections.abc import Mapping, Sequence

import msgspec

from strate.backends.state_tables import StateTables, Value
from strate.templating.relation import Relation

_MOST_LISTED = 20


class DuckDBStateTables(StateTables):
    def add_entries(
        self, state_table: Relation, columns: Mapping[str, str], rows: Sequence[Sequence[Value]]
    ) -> list[str]:
        """DuckDB reads one long text far faster than it parses a long list of VALUES."""
        if len(rows) <= _MOST_LISTED:
            return super().add_entries(state_table, columns, rows)
        listed = f"""from_json({self.sql.text(msgspec.json.encode(rows).decode())}, '[["varchar"]]')"""
        values = ", ".join(f"entry[{number}]" for number in range(1, len(columns) + 1))
        source = f"(select unnest({listed}) as entry)"
        return [f"insert into {state_table.render()} ({', '.join(columns)}) select {values} from {source}"]
