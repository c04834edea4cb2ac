"""strate runs dbt projects unchanged. `strate.api.invoke` is the entry point for programs."""

__version__ = "0.2.0"

# The dbt release whose behaviour projects may rely on: what `dbt_version` and `require-dbt-version` see.
DBT_VERSION = "1.11.0"
