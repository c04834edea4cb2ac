"""What each incremental strategy does to a table that has rows."""

import pytest

from tests.pings import incremental

BOOKS = "select * from raw.books"
OLD = [(1, "fiction", 10), (2, "fiction", 20), (3, "travel", 30)]
NEW = [(2, "poetry", 21), (4, "travel", 40)]


def stock(project, rows: list[tuple]) -> None:
    with project.connect() as connection:
        connection.execute("create schema if not exists raw")
        connection.execute("create or replace table raw.books (id int, shelf varchar, price int)")
        for row in rows:
            connection.execute("insert into raw.books values (?, ?, ?)", row)


def build_twice(project, configs: dict[str, dict], old=OLD, new=NEW, sql=BOOKS, exit=0) -> str:
    project.write({f"models/{name}.sql": incremental(sql, **config) for name, config in configs.items()})
    stock(project, old)
    project.run("run")
    stock(project, new)
    return project.run("run", exit=exit).output


def merge(**config) -> dict:
    return {"incremental_strategy": "merge", "unique_key": "id"} | config


def delete_insert(**config) -> dict:
    return {"incremental_strategy": "delete+insert", "unique_key": "id"} | config


def test_effects(project):
    appended = sorted(OLD + NEW)
    replaced = [OLD[0], NEW[0], OLD[2], NEW[1]]
    repriced = [OLD[0], (2, "fiction", 21), OLD[2], NEW[1]]
    cases = {
        "plain": ({}, appended),
        "plain_with_key": ({"unique_key": "id"}, replaced),
        "append_ignores_key": ({"incremental_strategy": "append", "unique_key": "id"}, appended),
        "merged": (merge(), replaced),
        "merged_without_key": (merge(unique_key=None), appended),
        "merged_on_empty_list": (merge(unique_key=[]), appended),
        "merged_on_list": (merge(unique_key=["id", "shelf"]), appended),
        "merged_on_other_case": (merge(unique_key="ID"), replaced),
        "merged_only_price": (merge(merge_update_columns=["price"]), repriced),
        "merged_but_shelf": (merge(merge_exclude_columns=["SHELF"]), repriced),
        "merged_nothing": (merge(merge_exclude_columns=["id", "shelf", "price"]), [*OLD, NEW[1]]),
        "merged_if_dear": (merge(incremental_predicates=["DBT_INTERNAL_DEST.price > 25"]), appended),
        "merged_with_or": (
            merge(predicates=["DBT_INTERNAL_SOURCE.price = 21 or DBT_INTERNAL_DEST.price = 10"]),
            replaced,
        ),
        "replaced": (delete_insert(), replaced),
        "replaced_without_key": (delete_insert(unique_key=None), appended),
        "replaced_by_group": (delete_insert(unique_key="shelf"), sorted(OLD[:2] + NEW)),
        "replaced_by_expression": (delete_insert(unique_key="id % 2"), replaced),
        "replaced_if_dear": (delete_insert(unique_key=["id"], incremental_predicates=["price > 25"]), appended),
        "replaced_with_or": (delete_insert(incremental_predicates=["price = 20 or price = 10"]), replaced),
    }
    build_twice(project, {name: config for name, (config, _) in cases.items()}, sql=BOOKS + " -- no newline follows")
    assert {name: project.rows(name) for name in cases} == {name: rows for name, (_, rows) in cases.items()}
    assert set(project.relations()) == set(cases)


def test_no_new_rows_change_nothing(project):
    configs = {"a": {}, "b": merge(), "c": delete_insert()}
    build_twice(project, configs, new=[])
    assert [project.rows(name) for name in configs] == [OLD] * 3


def test_null_parts_of_a_key_match_each_other(project):
    configs = {
        f"{strategy.__name__}_{len(key)}": strategy(unique_key=key)
        for strategy in (merge, delete_insert)
        for key in ("shelf", ["id", "shelf"])
    }
    build_twice(project, configs, old=[(1, "art", 1), (2, None, 2)], new=[(2, None, 9)])
    assert [project.rows(name) for name in configs] == [[(1, "art", 1), (2, None, 9)]] * 4


def test_new_rows_that_share_a_matched_key_fail_only_a_merge(project):
    new = [(7, "crime", 1), (8, "travel", 2), (9, "travel", 3)]
    configs = {"merged": merge(unique_key="shelf"), "replaced": delete_insert(unique_key="shelf")}
    output = build_twice(project, configs, new=new, exit=1)
    assert "shelf" in output and "travel" in output
    assert project.rows("merged") == OLD
    assert project.rows("replaced") == OLD[:2] + new


def test_a_failed_insert_undoes_the_delete(project):
    project.query("""
        create schema analytics;
        create table analytics.m (id int, shelf varchar, price int check (price < 35));
    """)
    build_twice(project, {"m": delete_insert()}, exit=1)
    assert project.rows("m") == OLD


def test_a_custom_strategy_gets_its_arguments(project):
    macro = """
        {% macro get_incremental_newcomers_sql(arguments) %}
            {% set names = arguments['dest_columns'] | map(attribute='name') | join(', ') %}
            insert into {{ arguments['target_relation'] }} ({{ names }})
            select {{ names }} from {{ arguments['temp_relation'] }}
            where {{ arguments['unique_key'] }} not in (select id from {{ arguments['target_relation'] }})
                and {{ arguments['incremental_predicates'][0] }}
        {% endmacro %}
    """
    project.write({"macros/newcomers.sql": macro})
    config = merge(incremental_strategy="newcomers", incremental_predicates=["price > 0"])
    build_twice(project, {"m": config}, new=[*NEW, (5, "free", 0)])
    assert project.rows("m") == [*OLD, NEW[1]]


def test_is_incremental_needs_a_table_that_will_be_kept(project):
    project.write({"models/m.sql": "select 'view' as built"})
    project.run("run")
    project.write({"models/m.sql": incremental("select '{{ is_incremental() }}' as built")})
    project.run("run")
    project.run("run")
    assert project.rows("m") == [("False",), ("True",)]
    project.run("run --empty")
    assert project.rows("m") == [("False",), ("True",)]
    project.run("run --full-refresh")
    assert project.rows("m") == [("False",)]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"incremental_strategy": "mrege"}, ["mrege", "merge"]),
        ({"incremental_strategy": "insert_overwrite"}, ["insert_overwrite", "delete+insert"]),
        (
            merge(merge_update_columns=["price"], merge_exclude_columns=["shelf"]),
            ["merge_update_columns", "merge_exclude_columns"],
        ),
        (merge(unique_key="shefl"), ["shefl", "shelf"]),
    ],
)
def test_a_config_that_cannot_work_is_named_and_changes_nothing(project, config, words):
    build_twice(project, {"m": {}}, new=[])
    stock(project, NEW)
    project.write({"models/m.sql": incremental(BOOKS, **config)})
    output = project.run("run", exit=1).output
    assert [word for word in ["models/m.sql", *words] if word not in output] == []
    assert project.rows("m") == OLD


def test_a_table_that_a_pre_hook_drops_is_made_again(project):
    build_twice(project, {"m": {"pre_hook": "drop table if exists {{ this }}"}})
    assert project.rows("m") == NEW
