"""The configs of a model that Databricks adds to Spark's. Those of a merge are read with the strategies."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import msgspec

from strate.backends.spark.config import SparkConfig
from strate.project.values import listed, mapping


class DatabricksConfig(msgspec.Struct, frozen=True):
    storage: SparkConfig
    tags: Mapping[str, Any]
    zorder: tuple[str, ...]
    skip_optimize: bool
    applies_changes: bool
    """Whether an incremental run brings the tags, properties and clustering of its table up to date."""

    @classmethod
    def read(cls, config: Mapping[str, Any]) -> Self:
        return cls(
            storage=read_storage(config),
            tags=mapping(config.get("databricks_tags"), "databricks_tags"),
            zorder=tuple(listed(config.get("zorder"))),
            skip_optimize=bool(config.get("skip_optimize")),
            applies_changes=config.get("incremental_apply_config_changes") is not False,
        )


def read_storage(config: Mapping[str, Any]) -> SparkConfig:
    spark = SparkConfig.read(config)
    return replace(
        spark,
        file_format=spark.file_format or "delta",
        full_name_in_path=bool(config.get("include_full_name_in_path")),
        liquid_clustering=clustering(config),
    )


def clustering(config: Mapping[str, Any]) -> str | None:
    if columns := listed(config.get("liquid_clustered_by")):
        return f"cluster by ({', '.join(columns)})"
    return "cluster by auto" if config.get("auto_liquid_cluster") else None
