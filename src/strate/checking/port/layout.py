"""A table's partitions and clustering, as whichever of the two the other warehouse has."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from strate.backends.backend import Backend
from strate.backends.bigquery.partitions import typed_partition
from strate.backends.strategies import texts
from strate.checking.model import Model
from strate.planning.writes import Partition

LOOKS_LIKE_A_DATE = re.compile(r"(^|_)(date|day|week|month|dt|ds)$|^date_|_on$", re.IGNORECASE)


def one_or_list(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)


class Layout:
    def __init__(self, model: Model, target: Backend, note: Callable[[str], None]) -> None:
        self._model, self._target, self._note = model, target, note
        self._name, self._keys = target.dialect.name, target.dialect.config_keys
        config = model.config
        by_field = typed_partition(config) if model.strategies.bills_by_partition else None
        plain = texts(config, "partition_by") if "partition_by" in model.backend.dialect.config_keys else ()
        self.partitions = [by_field] if by_field else [Partition(column) for column in plain]
        self.clusters = [
            *(texts(config, "cluster_by") or texts(config, "liquid_clustered_by") or texts(config, "zorder"))
        ]

    def are_by_value(self, partitions: Sequence[Partition]) -> bool:
        """Whether each is one value of its column, not a month or a range of them."""
        return all(
            self._model.backend.expressions.partition_of(part, part.column) == part.column for part in partitions
        )

    def config(self) -> dict[str, Any]:
        partitions, clusters = self.partitions, self.clusters
        config: dict[str, Any] = {}
        columns = [part.column for part in partitions]
        if partitions and self._target.strategies.bills_by_partition:
            config["partition_by"] = self._typed_partition(partitions[0])
            clusters = [*columns[1:], *clusters]
        elif partitions and self.are_by_value(partitions) and "partition_by" in self._keys:
            config["partition_by"] = one_or_list(columns)
        else:
            clusters = [*columns, *clusters]
        choices = ("cluster_by", "zorder" if "partition_by" in config else "liquid_clustered_by")
        clusters = [name for name in dict.fromkeys(clusters) if "partition_by" not in config or name not in columns[:1]]
        if key := next((key for key in choices if key in self._keys and clusters), None):
            config[key] = clusters[:4]
        elif clusters:
            self._note(f"{self._name} has no such layout, so that by {', '.join(clusters)} is dropped.")
        return config

    def _typed_partition(self, partition: Partition) -> dict[str, str]:
        declared = str(self._model.node.columns.get(partition.column, {}).get("data_type") or "").lower()
        is_date = declared == "date" or (
            not declared and (not partition.granularity or LOOKS_LIKE_A_DATE.search(partition.column))
        )
        data_type = "date" if is_date else "timestamp"
        if declared != data_type:
            self._note(
                f"{partition.column} is taken to be a {data_type}. If it is not, change partition_by's data_type."
            )
        return {"field": partition.column, "data_type": data_type} | (
            {"granularity": partition.granularity} if partition.granularity else {}
        )
