"""Quotes, backticks, backslashes and semicolons stay text, wherever the warehouse allows them."""

import csv
import io
import json
from contextlib import closing

import pytest
import yaml

from tests.conformance.sql import BASE_CONFIG, model
from tests.conformance.targets import Site

AWKWARD = "a'b\"c`d\\e;f--g%s"
# What both the vendor and its emulator allow in a schema, a table and a column. test_grammar.py parses the rest.
NAMES = {
    "bigquery": ("", "a-b", "a'b #c%"),
    "snowflake": ("", AWKWARD.replace("'", ""), AWKWARD.replace("'", "")),
    "spark": ("", "select", AWKWARD),
    "databricks": ("", "select", AWKWARD),
}
COLUMN_MAPPING = {"tblproperties": {"delta.columnMapping.mode": "name"}}


@pytest.fixture
def awkward_site(output, tmp_path):
    with closing(Site(output, tmp_path / "shop", NAMES.get(output.type, [AWKWARD])[0])) as site:
        yield site


@pytest.mark.warehouses("duckdb", "postgres", "snowflake", "bigquery", "spark", "databricks")
def test_names_descriptions_and_values(awkward_site):
    site, (_, table, column) = awkward_site, NAMES.get(awkward_site.type, [AWKWARD] * 3)
    quoted, on_delta = site.backend.expressions.quote(column), site.type in ("spark", "databricks")
    shared = {"materialized": "incremental", "persist_docs": {"relation": True, "columns": True}}
    shared |= COLUMN_MAPPING if on_delta else {}
    batched = {"incremental_strategy": "microbatch", "event_time": "dt", "batch_size": "day", "begin": "2024-01-01"}
    by_value = (
        {"incremental_strategy": "insert_overwrite", "partition_by": "note"} if on_delta else {"unique_key": "note"}
    )
    query = f"select id, dt, note, note as {quoted} from {{{{ ref('notes') }}}}"
    described = {"description": AWKWARD, "columns": [{"name": column, "quote": True, "description": AWKWARD}]}
    seeds = {"event_time": "dt"} | BASE_CONFIG.get(site.type, {})
    site.project.configure(yaml.safe_dump({"quoting": {"schema": True, "identifier": True}, "seeds": seeds}))
    site.project.write(
        {
            "models/batched.sql": model(site.type, query, alias=table, **shared, **batched),
            "models/by_value.sql": model(site.type, query, **shared, **by_value),
            "models/described.yml": json.dumps({"models": [{"name": "batched"} | described]}),
        }
    )
    for key in (1, 2):
        rows, text = [(key, "2024-01-01", AWKWARD), (key, "2024-01-01", "\\")], io.StringIO()
        csv.writer(text).writerows([("id", "dt", "note"), *rows])
        site.project.write({"seeds/notes.csv": text.getvalue()})
        site.project.run("build --as-of 2024-01-01T12:00")
    for name in (table, "by_value"):
        assert site.rows(name, f"id, note, {quoted}") == [(2, "\\", "\\"), (2, AWKWARD, AWKWARD)]
    assert site.rows("_strate_ledger", "distinct table_name") == [(table,)]
