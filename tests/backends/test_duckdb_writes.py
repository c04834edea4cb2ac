"""The statements of the six Writes, run on DuckDB."""

import duckdb
import pytest

from strate.backends.dml import StagedRows
from strate.backends.duckdb import BACKEND
from strate.planning.writes import (
    Append,
    Partition,
    ReplaceAll,
    ReplaceKeys,
    ReplacePartitions,
    ReplaceWhere,
    Upsert,
)
from strate.templating.relation import Relation
from tests.offline import DUCKDB_SETTINGS

# Each row is known by its tag: lower case for the old ones, upper case for the new.
TABLES = """
    create table stays (id int, "Night" date, tag varchar);
    insert into stays values (1, '2023-03-01', 'a'), (2, '2023-03-02', 'b'), (13, '2023-04-09', 'c'), (null, null, 'd');
    create table arriving (tag varchar, "Night" date, id int);
    insert into arriving values ('B', '2023-03-02', 2), ('E', '2023-03-20', 5);
"""
BY_DAY = (Partition('"Night"', "date", "day"),)
BY_MONTH = (Partition('"Night"', "date", "month"),)
ID = ("id",)

# A Write, the tags that it leaves, and those that it leaves when there are no new rows.
CASES = [
    (Append(), "abcdBE", "abcd"),
    (Upsert(ID), "acdBE", "abcd"),
    (Upsert(ID, updates=False), "abcdE", "abcd"),
    (Upsert(ID, inserts=False), "acdB", "abcd"),
    (Upsert(ID, exclude_columns=("TAG",)), "abcdE", "abcd"),
    (Upsert(ID, update_expressions={"tag": "'X'"}), "acdXE", "abcd"),
    (Upsert(ID, matched_condition="t.id > 2", not_matched_condition="s.id > 5", target_alias="t", source_alias="s"),
     "abcd", "abcd"),
    (Upsert(ID, by_source_action="delete", by_source_condition="DBT_INTERNAL_DEST.id < 10"), "cdBE", "cd"),
    (Upsert(ID, by_source_action="update set tag = 'X'"), "BEXXX", "XXXX"),
    (ReplaceKeys(ID), "acdBE", "abcd"),
    (ReplaceKeys(ID, predicates=("tag = 'a' or tag = 'c' -- why",)), "abcdBE", "abcd"),
    (ReplacePartitions(BY_DAY), "acdBE", "abcd"),
    (ReplacePartitions(BY_MONTH), "cdBE", "abcd"),
    (ReplacePartitions((*BY_MONTH, Partition("id"))), "acdBE", "abcd"),
    (ReplacePartitions((Partition("id", "int", buckets=(0, 100, 10)),)), "cdBE", "abcd"),
    (ReplacePartitions(BY_MONTH, listed=("date '2023-03-01'", "date '2023-04-01'")), "dBE", "d"),
    (ReplaceWhere(("id = 2 or id = 13", "id < 10")), "acdBE", "acd"),
    (ReplaceAll(), "BE", ""),
]  # fmt: skip


def tags_after(write, preparation: str = "", null_keys: frozenset[str] = frozenset()) -> list[str]:
    target = Relation(BACKEND.dialect, "memory", "main", "stays")
    staged = StagedRows(target, "arriving", ["id", "Night", "tag"], null_keys=null_keys)
    with duckdb.connect(config=DUCKDB_SETTINGS) as connection:
        for statement in (TABLES + preparation, *BACKEND.dml.write(write, staged)):
            connection.execute(statement)
        return sorted(tag for (tag,) in connection.execute("select tag from stays").fetchall())


@pytest.mark.parametrize(("write", "tags", "tags_without_new_rows"), CASES, ids=[case[0].name for case in CASES])
def test_effect(write, tags, tags_without_new_rows):
    assert tags_after(write) == sorted(tags)
    assert tags_after(write, "delete from arriving") == sorted(tags_without_new_rows)


@pytest.mark.parametrize("write", [Upsert(ID), ReplaceKeys(ID), ReplacePartitions(BY_DAY)], ids=lambda w: w.name)
def test_null_is_a_key_and_a_partition_like_any_other(write):
    assert tags_after(write, "insert into arriving values ('D', null, null)", frozenset(ID)) == sorted("acBDE")


@pytest.mark.parametrize("write", [Upsert, ReplaceKeys], ids=lambda kind: kind.name)
@pytest.mark.parametrize("key", ["id || '-id-' || night", 'concat(ID, "Night") -- both', "id > 1 and id < 3 or id = 5"])
def test_the_columns_of_a_key_expression_are_read_on_each_side(write, key):
    assert tags_after(write((key,)), "delete from arriving where tag = 'E'") == sorted("acdB")
