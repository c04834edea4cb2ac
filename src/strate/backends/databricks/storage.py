"""What Databricks adds to how Spark stores a table: Delta by default, and liquid clustering."""

from strate.backends.expressions import Expressions
from strate.backends.spark.storage import Storage
from strate.backends.strategies import Config
from strate.errors import StrateError
from strate.project.values import listed
from strate.templating.relation import Relation


def clustering(config: Config) -> str | None:
    if columns := listed(config.get("liquid_clustered_by")):
        return f"cluster by ({', '.join(columns)})"
    return "cluster by auto" if config.get("auto_liquid_cluster") else None


def _clustering_clauses(config: Config) -> list[str]:
    clause = clustering(config)
    if clause and config.get("partition_by"):
        raise StrateError("A table cannot have both partition_by and liquid clustering.", hint="Keep one.")
    return [clause] if clause else []


def _folder(relation: Relation, config: Config) -> str:
    return "/".join(map(str, relation.path)) if config.get("include_full_name_in_path") else str(relation.identifier)


def delta_storage(expressions: Expressions) -> Storage:
    return Storage(
        expressions, default_format="delta", staging_format="delta", folder=_folder, more_clauses=_clustering_clauses
    )
