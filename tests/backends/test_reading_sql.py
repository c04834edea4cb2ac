"""What the clients read out of a statement. A comment or a literal must never pass for code."""

import pytest

from strate.backends.bigquery.dialect import BigQueryColumn
from strate.backends.bigquery.table_names import replaced_table, whole_table
from strate.backends.rehearsal.skipping import is_skipped
from strate.sql.tokens import code_tokens


@pytest.mark.parametrize("parts", [["`a.b:c`", "`d`", "`e f`"], ["my-project-1", "d", "e"], ["p", "`d`", "2024_e"]])
def test_bigquerys_table_names(parts):
    name = ".".join(parts)
    assert whole_table(f"select * from {name}").parts == parts
    assert whole_table(f"select * from {name} where false") is None
    script = f"/* create or replace table x.y.z */ create or replace table {name}\nas select 'create or replace table'"
    found = replaced_table(script)
    assert (found.parts, script[found.start : found.end]) == (parts, name)


def test_the_members_of_a_struct():
    column = BigQueryColumn("c", "ARRAY<STRUCT<`a, b` NUMERIC(9, 2), `s` STRUCT<`x` ARRAY<INT64>, `y` STRING>>>")
    leaves = [(leaf.name, leaf.dtype) for leaf in column.flatten()]
    assert leaves == [("c.a, b", "NUMERIC(9, 2)"), ("c.s.x", "ARRAY<INT64>"), ("c.s.y", "STRING")]


@pytest.mark.parametrize(
    ("grammar", "statement", "skipped"),
    [
        ("snowflake", "// why\nGRANT select on t to r", True),
        ("snowflake", 'alter table db."my schema".t /* now */ resume recluster', True),
        ("snowflake", "alter session set query_tag='a'", True),
        ("snowflake", "alter session set timezone = 'UTC'", False),
        ("bigquery", "# why\nalter table my-project-1.d.t set options(description = 'x')", True),
        ("bigquery", "alter table t add column options int64", False),
        ("spark", "set spark.sql.shuffle.partitions=2", True),
        ("spark", "set spark.sql.ansi.enabled=false", False),
        ("spark", "/* grant */ select 'vacuum'", False),
    ],
)
def test_what_a_rehearsal_skips(grammar, statement, skipped):
    assert is_skipped(list(code_tokens(statement, grammar))) is skipped
