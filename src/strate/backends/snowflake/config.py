"""The configs of a model that only Snowflake reads."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec

from strate.project.values import listed


class SnowflakeConfig(msgspec.Struct, frozen=True):
    transient: bool
    secure: bool
    copy_grants: bool
    cluster_by: tuple[str, ...]
    automatic_clustering: bool
    staging_type: str
    ignores_staging_view: bool
    """A strategy that reads the new rows twice stages them in a table, whatever `tmp_relation_type` says."""
    warehouse: str | None
    query_tag: str | None

    @classmethod
    def read(cls, config: Mapping[str, Any]) -> Self:
        staging_type = config.get("tmp_relation_type") or "table"
        reads_twice = config.get("incremental_strategy") in ("delete+insert", "microbatch")
        ignores_view = reads_twice and staging_type == "view"
        return cls(
            transient=config.get("transient") is not False,
            secure=bool(config.get("secure")),
            copy_grants=bool(config.get("copy_grants")),
            cluster_by=tuple(listed(config.get("cluster_by"))),
            automatic_clustering=bool(config.get("automatic_clustering")),
            staging_type="table" if ignores_view else staging_type,
            ignores_staging_view=ignores_view,
            warehouse=config.get("snowflake_warehouse"),
            query_tag=config.get("query_tag"),
        )
