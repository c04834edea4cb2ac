"""What templates and the parser know of Snowflake."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from strate.backends.snowflake.config import SnowflakeConfig
from strate.templating.column import Column
from strate.templating.dialect import Dialect


class SnowflakeColumn(Column):
    DECIMALS: ClassVar = Column.DECIMALS | {"number"}
    SINGLE_FLOATS: ClassVar = frozenset()

    def is_integer(self) -> bool:
        """Whole numbers are NUMBER(38,0), which templates know as numeric."""
        return False

    def string_size(self) -> int:
        return 16777216 if self.char_size is None else self.char_size


def _config_warnings(config: Mapping[str, Any]) -> list[str]:
    if SnowflakeConfig.read(config).ignores_staging_view:
        return ["tmp_relation_type='view' is not applied: a view could give other rows after the delete than before."]
    return []


DIALECT = Dialect(
    name="snowflake",
    grammar="snowflake",
    macro_folders=(Path(__file__).with_name("macros"),),
    quotes_by_default=False,
    fold=str.upper,
    case_sensitive=True,
    column_class=SnowflakeColumn,
    target_keys=frozenset({"account", "user", "warehouse", "role", "authenticator", "query_tag", "host"}),
    config_keys=frozenset(
        {"transient", "cluster_by", "automatic_clustering", "copy_grants", "secure", "query_tag"}
        | {"snowflake_warehouse", "tmp_relation_type", "overwrite_columns"}
    ),
    ignored_config_keys=frozenset(
        {"table_format", "external_volume", "base_location_root", "base_location_subpath", "catalog_name"}
        | {"row_access_policy", "table_tag", "target_lag"}
    ),
    config_warnings=_config_warnings,
)
