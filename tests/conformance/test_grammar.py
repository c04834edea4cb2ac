"""A second opinion on grammar: an emulator accepts SQL that its vendor would refuse, and the reverse."""

import json
import os
import subprocess
from datetime import date
from pathlib import Path

import pytest
import sqlglot

from strate.planning.strategies import write_for
from strate.planning.writes import ReplaceAll, ReplaceWhere
from strate.templating.relation import RelationFactory
from strate.warehouses import warehouse_named
from strate.warehouses.bigquery.calls import read_call
from strate.warehouses.design import Design
from strate.warehouses.writing import Transfer

QUERY = "select 1 as id, current_date as dt -- the end"
TEXT = 'it\'s \\ "here"\nand here'
NAME = "a'b\"c`d\\e;f"
RULE = {"type": "not_null", "name": None, "expression": None, "to": None}
COLUMNS = {
    "id": {"name": "id", "data_type": "integer", "constraints": [RULE, RULE | {"type": "primary_key"}]},
    "dt": {"name": "dt", "data_type": "date", "constraints": []},
}
CONTRACT = {"contract": {"enforced": True}, "cluster_by": ["id"], "unique_key": ["id", "dt"]}
BY_SOURCE = {"not_matched_by_source_action": "update set dt = null", "not_matched_by_source_condition": "t.id > 1"}
CONFIGS = {
    "snowflake": [
        CONTRACT | {"copy_grants": True, "secure": True, "automatic_clustering": True, "snowflake_warehouse": "large"},
        {"incremental_strategy": "delete+insert", "unique_key": "id", "tmp_relation_type": "transient"},
        {"tmp_relation_type": "view", "transient": False},
    ],
    "databricks": [
        CONTRACT | BY_SOURCE | {"target_alias": "t", "auto_liquid_cluster": True, "databricks_tags": {"team": TEXT}},
        {"incremental_strategy": "delete+insert", "unique_key": "id", "zorder": "id", "location_root": "s3://b"},
        {"incremental_strategy": "insert_overwrite", "liquid_clustered_by": "id", "tblproperties": {"a": TEXT}},
    ],
}
ZETASQL = """
import json, sys
from zetasql.api import Parser
from zetasql.types import LanguageOptions
parser = Parser(LanguageOptions.maximum_features())
for statement in json.load(sys.stdin):
    try:
        parser.parse_script(statement)
    except Exception as error:
        print(json.dumps([statement, str(error)]))
"""


SQLFLUFF = """
import json, sys
from sqlfluff.core import Linter
linter = Linter(dialect=sys.argv[1])
for statement in json.load(sys.stdin):
    if errors := linter.parse_string(statement + ";\\n").violations:
        print(json.dumps([statement, errors[0].desc()]))
"""


def statements(name: str, config: dict, query: str = QUERY, table_name: str = "m") -> list[str]:
    warehouse, design = warehouse_named(name), Design(config, TEXT, COLUMNS, comments={NAME: TEXT})
    table = RelationFactory(warehouse.dialect, {}).create("db", "s", table_name, "table")
    view, schema = table.incorporate(type="view"), table.without_identifier()
    aside, column = warehouse.beside(table, "__aside"), warehouse.dialect.column_class(NAME, "date")
    names, partitions = list(COLUMNS), [(None,) if name == "bigquery" else (TEXT, "string")]
    transfer = Transfer(table, aside.render(), names, {}, frozenset({"id"}), names, config, partitions=partitions)
    return [
        warehouse.create_schema(schema),
        warehouse.list_schemas("db"),
        warehouse.list_relations(schema),
        *warehouse.before_model(config),
        *warehouse.stage(aside, query, design, table),
        *warehouse.create_table(table, query, design, table),
        *warehouse.create_view(table, query, design, table),
        *warehouse.swap_in(aside, table, design, table),
        *warehouse.swap_in(aside, table, Design(), None),
        *warehouse.write(write_for(name, config), transfer),
        *warehouse.write(ReplaceAll(), transfer),
        *warehouse.write(ReplaceWhere((f"{warehouse.quote('dt')} >= date '{date(2024, 1, 1)}'",)), transfer),
        f"select 1 from {warehouse.stored_rows(table, config)} as counted",
        *warehouse.add_columns(table, [column]),
        *warehouse.drop_columns(table, [column]),
        *warehouse.retype_column(table, "id", "string") * (warehouse.rewrite(table, [column], design) is None),
        *(sql for relation in (table, view) for sql in warehouse.comment_on_relation(relation, TEXT)),
        *(sql for relation in (table, view) for sql in warehouse.comment_on_columns(relation, {NAME: TEXT, "dt": ""})),
        *warehouse.reconfigure(table, design, is_new=False),
        *warehouse.after_write(table, design),
        warehouse.list_grants(table),
        warehouse.grant(table, "select", "reader"),
        warehouse.revoke(table, "select", "reader"),
        *warehouse.create_book(aside, {"table_name": "text"}),
        *warehouse.add_entries(aside, {"table_name": "text"}, [(TEXT,)]),
        *warehouse.move_entries(aside, TEXT, TEXT),
        *warehouse.remove_entries(aside, TEXT),
    ]


def refused(tool: str, program: str, sent: set[str], *arguments: str) -> dict[str, str]:
    """Each statement that a parser refuses, with its reason."""
    python = Path(os.environ.get("STRATE_TOOLS", ""), tool, "bin", "python")
    if not python.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("the parser is installed with the emulator")
    printed = subprocess.check_output([python, "-c", program, *arguments], input=json.dumps(sorted(sent)), text=True)
    return dict(map(json.loads, printed.splitlines()))


@pytest.mark.warehouses("bigquery")
def test_zetasql_parses_bigquerys_statements(output):
    options = {"labels": {"a": "b"}, "hours_to_expiration": 1, "partition_expiration_days": 2, "kms_key_name": "k"}
    options |= {"require_partition_filter": True, "sql_header": "create temp function one() as (1);"}
    partitions = [
        {"field": "dt"},
        {"field": "dt", "data_type": "timestamp", "granularity": "hour"},
        {"field": "dt", "time_ingestion_partitioning": True},
        {"field": "id", "data_type": "int64", "range": {"start": 0, "end": 9, "interval": 3}},
    ]
    writes = [{}, *({"incremental_strategy": "insert_overwrite", "partitions": listed} for listed in ([], ["1"]))]
    query = "select 1 as id, _dbt_max_partition as dt -- the end"
    configs = [CONTRACT | options | write | {"partition_by": partition} for partition in partitions for write in writes]
    sent = {sql for config in configs for sql in statements("bigquery", config, query, NAME) if not read_call(sql)}
    wrong = "create table t cluster by a partition by b as select 1"
    assert refused("zetasql", ZETASQL, {*sent, wrong}).keys() == {wrong}


@pytest.mark.warehouses("snowflake")
@pytest.mark.parametrize("name", ["snowflake", "databricks"])
def test_sqlfluff_parses_the_others(output, name):
    sent = {
        sql for config in CONFIGS[name] for sql in statements(name, config, QUERY, "m" if name == "snowflake" else NAME)
    }
    wrong = {"alter table db.s.m set tags team = 'a' now", "merge into t using s when matched then delete"}
    found = refused("sqlfluff", SQLFLUFF, sent | wrong, name)
    # Databricks documents ADD [CONSTRAINT name] PRIMARY KEY. The parser demands the name.
    assert {sql for sql in found if not sql.endswith(" add primary key (id)")} == wrong


def test_snowflakes_clauses_are_in_the_documented_order():
    sent = [" ".join(sql.split()) for sql in statements("snowflake", CONFIGS["snowflake"][0])]
    for start in (
        "create or replace transient table db.s.m (id integer not null primary key, dt date)"
        " cluster by (id) copy grants as (",
        "create or replace secure view db.s.m (",
        "create or replace transient table db.s.m clone db.s.m__aside copy grants",
        "alter table db.s.m resume recluster",
        'insert overwrite into db.s.m ("id", "dt") select',
    ):
        assert any(sql.startswith(start) for sql in sent), start
    assert any("and here') copy grants as (" in sql for sql in sent)


@pytest.mark.parametrize("name", ["bigquery", "postgres", "snowflake"])
def test_text_stays_text(name):
    assert sqlglot.parse_one(warehouse_named(name).text(TEXT), dialect=name).name == TEXT
