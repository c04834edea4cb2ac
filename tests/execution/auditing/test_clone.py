"""`clone` on DuckDB."""

from tests.execution.auditing.models import BATCHED, EVENTS, KINDS, MODELS, NEWER, incremental, table

IN_PROD = "build --target prod --target-path prod --as-of 2024-01-11T01:00"
CLONE = "clone --state prod"


def in_prod(shop):
    return {name: shop.query(f"from prod.{name} order by all") for name in (*shop.relations("prod"), "_strate_ledger")}


def test_tables_with_history_go_on_from_the_original_and_leave_it_alone(shop):
    shop.write(KINDS | {"seeds/rates.csv": "id\n1\n", "models/viewed.sql": EVENTS})
    shop.run(IN_PROD)
    before = in_prod(shop)
    shop.query("delete from raw.events where ts < '2024-01-03'")
    shop.write({"models/unknown.sql": EVENTS})
    shop.run(CLONE)
    assert set(shop.statuses().values()) == {"success"}
    views = dict.fromkeys(("whole", "rates", "viewed"), "view")
    assert shop.relations() == dict.fromkeys((*MODELS, "versions"), "table") | views

    shop.query("insert into raw.events values (100, '2024-01-12', 1), (101, '2024-01-15', 1)")
    assert "catch-up" in shop.run("build --as-of 2024-01-15T01:00 --warn-error").output
    assert {len(shop.rows(name)) for name in (*MODELS[1:], "versions")} == {22}
    assert {name: rows for name, rows in in_prod(shop).items() if name != "viewed"} == (
        {name: rows for name, rows in before.items() if name != "viewed"}
    )


def test_the_ledger_comes_along_so_late_rows_are_found(shop):
    shop.write(
        {
            "models/staged.sql": "{{ config(event_time='ts') }} " + EVENTS,
            "models/batched.sql": incremental(BATCHED, "select * from {{ ref('staged') }}"),
            "models/above.sql": incremental(BATCHED, "select * from {{ ref('batched') }}"),
            "models/appended.sql": incremental("", "select * from {{ ref('staged') }}" + NEWER),
        }
    )
    shop.run(IN_PROD)
    shop.run(CLONE)
    shop.run("run --as-of 2024-01-11T02:00 --warn-error")
    shop.run(f"{CLONE} --full-refresh")
    shop.query("update raw.events set v = 1 where id = 5; insert into raw.events values (100, '2024-01-05', 1)")
    output = shop.run("run --as-of 2024-01-11T03:00").output
    assert "batched has batches that need repair" in output
    assert "behind its watermark" in output


def test_a_clone_reads_deferred_parents_without_a_warning(shop):
    above = incremental(BATCHED, "select * from {{ ref('batched') }}")
    shop.write({"models/batched.sql": incremental(BATCHED, EVENTS), "models/above.sql": above})
    shop.run(IN_PROD)
    shop.run(f"{CLONE} --select above")
    shop.run("run --select above --defer --state prod --as-of 2024-01-11T02:00 --warn-error")
    assert shop.rows("above") == shop.query("from prod.above order by all")


def test_what_exists_stays_unless_it_is_refreshed_or_is_only_a_view(shop):
    shop.write({"models/kept.sql": incremental(), "models/pointed.sql": incremental()})
    shop.run(IN_PROD)
    shop.query("create schema analytics; create table analytics.kept as select 1")
    shop.query("create view analytics.pointed as from prod.pointed")
    shop.run(CLONE)
    assert (shop.rows("kept"), shop.relations()["pointed"]) == ([(1,)], "table")
    shop.run(f"{CLONE} --full-refresh")
    assert len(shop.rows("kept")) == 20


def test_the_original_is_never_replaced(shop):
    shop.write({"models/m.sql": incremental(), "models/t.sql": table()})
    shop.run(IN_PROD)
    before = in_prod(shop)
    assert "shared-table" in shop.run(f"{CLONE} --target prod --full-refresh").output
    assert (in_prod(shop), shop.relations("prod")) == (before, {"m": "table", "t": "table"})


def test_a_deferring_build_warns_before_it_writes_to_the_other_targets_table(shop):
    naming = "{% macro generate_schema_name(custom, node) %}{{ custom or target.schema }}{% endmacro %}"
    shop.write({"macros/naming.sql": naming, "models/own.sql": table()})
    shop.write({"models/both.sql": "{{ config(materialized='table', schema='fixed') }} select 1 as version"})
    shop.run(IN_PROD)
    shop.run("run --defer --state prod --target prod --warn-error")
    shop.write({"models/both.sql": "{{ config(materialized='table', schema='fixed') }} select 2 as version"})
    assert "shared-table" in shop.run("run --defer --state prod --warn-error", exit=1).output
    assert (shop.query("from fixed.both"), shop.statuses()) == ([(1,)], {"own": "success", "both": "error"})
    assert "shared-table" in shop.run("run --defer --state prod").output
    assert shop.query("from fixed.both") == [(2,)]


def test_a_copy_has_the_originals_constraints_and_runs_no_hooks(shop):
    columns = "[{name: id, data_type: int, constraints: [{type: primary_key}]}, {name: v, data_type: int}]"
    config = "contract={'enforced': true}, on_schema_change='append_new_columns'"
    query = "select id, v from {{ source('raw', 'events') }}"
    shop.write(
        {"models/m.sql": incremental(config, query), "models/m.yml": f"models: [{{name: m, columns: {columns}}}]"}
    )
    shop.run(IN_PROD)
    shop.write({"models/m.sql": incremental(f"{config}, pre_hook='delete from raw.events'", query)})
    shop.run(CLONE)
    assert len(shop.query("from raw.events")) == 20
    shop.write({"models/m.sql": incremental(config, query)})
    assert "primary key" in shop.run("run", exit=1).output.lower()


def test_what_a_dry_run_built_stays_marked(shop):
    shop.write({"models/m.sql": incremental(BATCHED, EVENTS)})
    shop.run(f"{IN_PROD} --empty")
    shop.run(CLONE)
    shop.run("run --as-of 2024-01-11T01:00")
    assert len(shop.rows("m")) == 20


def test_a_missing_state_or_original_is_named_and_retry_goes_on(shop):
    shop.write({"models/m.sql": incremental()})
    assert "--state" in shop.run("clone", exit=2).output
    shop.run("parse --target prod")
    assert "names the target folder" in shop.run("clone --state target", exit=2).output
    shop.run("parse --target prod --target-path prod")
    assert "does not exist" in shop.run(CLONE, exit=1).output
    shop.run(IN_PROD)
    shop.run("retry")
    assert len(shop.rows("m")) == 20
