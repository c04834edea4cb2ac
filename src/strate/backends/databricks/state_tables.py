"""strate's own tables on Delta, where the standard statements serve."""

from collections.abc import Mapping

from strate.backends.state_tables import StateTables
from strate.templating.relation import Relation


class DatabricksStateTables(StateTables):
    def create(self, state_table: Relation, columns: Mapping[str, str]) -> list[str]:
        """The table is partitioned, so that writes for different tables do not conflict."""
        [create] = super().create(state_table, columns)
        return [f"{create} using delta partitioned by (table_name)"]
