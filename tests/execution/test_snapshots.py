from datetime import datetime

import pytest

JAN, FEB, END = datetime(2024, 1, 1), datetime(2024, 2, 1), datetime(9999, 12, 31)


@pytest.fixture
def people(project):
    project.query("create table people as from (values (1, 'a', 'x'), (2, 'b', 'x')) t(id, name, note)")
    project.query("alter table people add column seen timestamp default '2024-01-01'")
    project.write({"models/s.yml": "sources: [{name: main, tables: [{name: people}]}]"})
    return project


def in_yaml(**configs: str) -> dict[str, str]:
    entries = (
        f"  - {{name: {name}, relation: \"source('main', 'people')\", config: {{{config}}}}}\n"
        for name, config in configs.items()
    )
    return {"snapshots/s.yml": "snapshots:\n" + "".join(entries)}


def test_timestamp_strategy_in_both_forms(people):
    timestamp = "unique_key: id, strategy: timestamp, updated_at: seen"
    names = "snapshot_meta_column_names: {dbt_valid_from: since, dbt_valid_to: until}"
    people.write(
        in_yaml(renamed=f"{timestamp}, {names}, dbt_valid_to_current: \"timestamp '9999-12-31'\"")
        | {
            "snapshots/old.sql": """{% snapshot old %}
                {{ config(target_schema='history', unique_key='id', strategy='timestamp', updated_at='seen') }}
                select * from {{ source('main', 'people') }} -- all of them
            {% endsnapshot %}"""
        }
    )
    people.run("snapshot")
    people.query("update people set name = 'c', seen = if(id = 1, timestamp '2024-02-01', seen)")
    people.query("alter table people add column age int default 7")
    people.run("snapshot")
    assert people.query("select id, name, age, dbt_valid_from, dbt_valid_to from history.old order by all") == [
        (1, "a", None, JAN, FEB),
        (1, "c", 7, FEB, None),
        (2, "b", None, JAN, None),
    ]
    assert people.rows("renamed", "id, since, until") == [(1, JAN, FEB), (1, FEB, END), (2, JAN, END)]
    assert people.query("select bool_and(dbt_scd_id = md5(id || '|' || seen)) from history.old") == [(True,)]


def test_check_strategy_sees_only_the_listed_columns(people):
    people.write(
        in_yaml(
            listed="unique_key: id, strategy: check, check_cols: [name]",
            every="unique_key: [id, seen], strategy: check, check_cols: all",
        )
    )
    people.run("snapshot")
    people.query("update people set name = null where id = 1; update people set note = 'y' where id = 2")
    people.run("snapshot")
    people.run("snapshot")
    current = "id, dbt_valid_to is null"
    assert people.rows("listed", current) == [(1, False), (1, True), (2, True)]
    assert people.rows("every", current) == [(1, False), (1, True), (2, False), (2, True)]


def test_hard_deletes(people):
    check = "unique_key: id, strategy: check, check_cols: [name]"
    modes = {mode: f"{check}, hard_deletes: {mode}" for mode in ("ignore", "invalidate", "new_record")}
    people.write(in_yaml(**modes, older=f"{check}, invalidate_hard_deletes: true"))
    people.run("snapshot")
    people.query("delete from people where id = 2")
    people.run("snapshot")
    people.run("snapshot")
    current = "id, dbt_valid_to is null"
    assert people.rows("ignore", current) == [(1, True), (2, True)]
    assert people.rows("invalidate", current) == people.rows("older", current) == [(1, True), (2, False)]
    marked = "id, dbt_is_deleted, dbt_valid_to is null"
    assert people.rows("new_record", marked) == [(1, "False", True), (2, "False", False), (2, "True", True)]

    people.query("insert into people (id, name, note) values (2, 'b', 'x')")
    people.run("snapshot")
    assert people.rows("invalidate", current) == [(1, True), (2, False), (2, True)]
    assert people.rows("new_record", marked)[1:] == [(2, "False", False), (2, "False", True), (2, "True", False)]


def test_a_table_that_is_not_a_snapshot_is_left_alone(people):
    people.query("create schema analytics; create table analytics.s as select 1 as id")
    people.write(in_yaml(s="unique_key: id, strategy: check, check_cols: all"))
    assert "dbt_scd_id" in people.run("snapshot", exit=1).output
    assert people.rows("s") == [(1,)]


def test_current_versions_that_piled_up_give_way_to_one(people):
    people.write(in_yaml(s="unique_key: id, strategy: timestamp, updated_at: seen, hard_deletes: new_record"))
    people.query("update people set id = null where id = 2")
    people.run("snapshot")
    people.query("insert into analytics.s select * from analytics.s where id is null")
    people.run("snapshot --warn-error")
    people.run("snapshot --warn-error")
    assert people.rows("s", "name, dbt_valid_to") == [("a", None), ("b", JAN), ("b", JAN), ("b", None)]


def test_columns_widen_and_structs_gain_fields(people):
    people.write(in_yaml(s="unique_key: id, strategy: check, check_cols: all"))
    people.query("create or replace table people as select 1 as id, 2 as kilos, {'width': 1} as box")
    people.run("snapshot")
    people.query("create or replace table people as select 1 as id, 2.4 as kilos, {'depth': 5, 'width': 1} as box")
    people.run("snapshot --warn-error")
    people.run("snapshot --warn-error")
    assert people.rows("s", "kilos::text, box.depth, dbt_valid_to is null") == [("2.0", None, False), ("2.4", 5, True)]


def test_keys_that_hash_to_one_id_are_named(project):
    config = "{{ config(unique_key=['a', 'b'], strategy='check', check_cols='all') }}"
    rows = "from (values ('x|y', 'z', 1), ('x', 'y|z', 2)) t(a, b, v)"
    project.write({"snapshots/s.sql": f"{{% snapshot s %}}{config} select * {rows} {{% endsnapshot %}}"})
    project.run("snapshot")
    assert "different keys share" in project.run("snapshot --warn-error", exit=1).output
