"""Snowflake's writes."""

from strate.backends.dml import Dml, StagedRows
from strate.planning.writes import ReplaceAll


class SnowflakeDml(Dml):
    def replace_all(self, write: ReplaceAll, staged: StagedRows) -> list[str]:
        return [self.insert(staged).replace("insert into", "insert overwrite into", 1)]
