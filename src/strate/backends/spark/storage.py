"""How a table's config becomes its format, layout, location and properties."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from strate.backends.expressions import Expressions, setting_text
from strate.backends.strategies import Config
from strate.errors import StrateError
from strate.project.values import listed, mapping
from strate.templating.relation import Relation

ATOMIC_FORMATS = ("delta", "iceberg")


@dataclass(frozen=True)
class Storage:
    """The fields are what differs between the warehouses that are built on Spark."""

    sql: Expressions
    default_format: str | None = None
    """None leaves it to the server."""
    staging_format: str = "parquet"
    folder: Callable[[Relation, Config], str] = lambda relation, config: str(relation.identifier)
    """The table's path under `location_root`."""
    more_clauses: Callable[[Config], list[str]] = lambda config: []
    """What CREATE TABLE takes after Spark's own clauses."""

    def file_format(self, config: Config, existing: Relation | None = None) -> str | None:
        return (existing and existing.file_format) or config.get("file_format") or self.default_format

    def table_clauses(self, relation: Relation, config: Config) -> Iterator[str]:
        if file_format := self.file_format(config):
            yield f"using {file_format}"
        options = mapping(config.get("options"), "options")
        if file_format == "hudi" and (key := ",".join(listed(config.get("unique_key")))):
            if options.get("primaryKey", key) != key:
                raise StrateError("unique_key and the option primaryKey differ.", hint="Keep only unique_key.")
            options = options | {"primaryKey": key}
        yield from self.pairs("options", options)
        if partitions := listed(config.get("partition_by")):
            if not all(isinstance(column, str) for column in partitions):
                raise StrateError(f"partition_by is {config['partition_by']!r}.", hint="Give a column or a list.")
            yield f"partitioned by ({', '.join(partitions)})"
        if columns := listed(config.get("clustered_by")):
            if not config.get("buckets"):
                raise StrateError("clustered_by is set without buckets.", hint="Set buckets to their number.")
            yield f"clustered by ({', '.join(columns)}) into {config['buckets']} buckets"
        # strate's working tables get no location, so that dropping them removes their files.
        if "__strate_" not in str(relation.identifier) and (location := self.location(relation, config)):
            yield f"location {self.sql.text(location)}"
        yield from self.pairs("tblproperties", self.properties(config))
        yield from self.more_clauses(config)

    def location(self, relation: Relation, config: Config) -> str | None:
        root = config.get("location_root")
        return f"{str(root).rstrip('/')}/{self.folder(relation, config)}" if root else None

    def properties(self, config: Config) -> Mapping[str, Any]:
        return mapping(config.get("tblproperties"), "tblproperties")

    def pairs(self, keyword: str, values: Mapping[str, Any]) -> list[str]:
        pairs = ", ".join(
            f"{self.sql.text(str(key))} = {self.sql.text(setting_text(value))}" for key, value in values.items()
        )
        return [f"{keyword} ({pairs})"] if values else []
