"""Narrowed values, snapshots of awkward keys and large losses. Many models share each process."""

from datetime import datetime

import pytest

from strate.backends.strategies import Strategy
from tests.conformance.cases import D1, D2, PARTITIONED
from tests.conformance.sql import DATE, INT, TEXT, model, select

NOON = datetime(2024, 1, 1, 12)
FINE = "{{ 'numeric' if target.type == 'bigquery' else 'decimal(10, 2)' }}"
TIME = "{{ 'datetime' if target.type == 'bigquery' else 'timestamp' }}"


def incremental(site, query, **config):
    return model(site.type, query, materialized="incremental", **{"incremental_strategy": "merge"} | config)


def test_values_are_widened_or_warned_of(site):
    coarse = select({"id": INT, "amount": INT, "paid": DATE}, [(1, 2, D2)])
    fine = select({"id": INT, "amount": FINE, "paid": TIME}, [(2, 1.25, str(NOON))])
    fitting = select({"id": INT, "amount": FINE, "paid": DATE}, [(2, 3, D1)])
    steps = {
        "appended": ("append_new_columns", coarse, fine),
        "synced": ("sync_all_columns", fine, coarse),
        "fitting": ("ignore", coarse, fitting),
        "rounded": ("ignore", coarse, fine),
    }
    for step in (0, 1):
        for name, (mode, *queries) in steps.items():
            site.project.write(
                {f"models/{name}.sql": incremental(site, queries[step], unique_key="id", on_schema_change=mode)}
            )
        results = site.attempt("""run --warn-error-options '{error: [narrowed-values, duplicate-keys]}'""")
    failed = {name: result["message"] for name, result in results.items() if result["status"] != "success"}
    assert list(failed) == ["rounded"], failed
    assert "narrowed-values" in failed["rounded"] and site.rows("rounded", "amount") == [(2,)]
    for name in ("appended", "synced"):
        assert site.rows(name, "id, amount, paid") == [(1, 2, datetime(2024, 1, 2)), (2, 1.25, NOON)]


@pytest.mark.warehouses("duckdb", "bigquery", "spark", "databricks")
def test_a_struct_gains_fields_and_keeps_them(site):
    def box(**fields):
        if site.type == "duckdb":
            return f"struct_pack({', '.join(f'{name} := {value}' for name, value in fields.items())})"
        if site.type == "bigquery":
            return f"struct({', '.join(f'{value} as {name}' for name, value in fields.items())})"
        return f"named_struct({', '.join(f'{name!r}, {value}' for name, value in fields.items())})"

    for key, value in enumerate((box(width=10, height=1), box(depth=5, width=20))):
        query = f"select {key} as id, {value} as box"
        site.project.write(
            {"models/m.sql": incremental(site, query, unique_key="id", on_schema_change="sync_all_columns")}
        )
        site.project.run("run")
    assert site.rows("m", "box.width, box.height, box.depth") == [(10, 1, None), (20, None, 5)]


def test_a_large_loss_stops_before_the_table_changes(site):
    columns, strategies = {"id": INT, "dt": DATE}, site.backend.strategies.named
    configs = {
        "by_day": {"incremental_strategy": "delete+insert", "unique_key": "dt"},
        "overwritten": {"incremental_strategy": "insert_overwrite", **PARTITIONED.get(site.type, {})},
        "by_predicate": {"incremental_strategy": "replace_where", "incremental_predicates": ["id > 0"]},
        "refreshed": {"unique_key": "id", "full_refresh": True},
    }
    if site.type == "databricks":
        configs["by_source"] = {"unique_key": "id", "not_matched_by_source_action": "delete"}
    configs = {
        n: c for n, c in configs.items() if isinstance(strategies[c.get("incremental_strategy", "merge")], Strategy)
    }

    def build(rows, command):
        site.project.write(
            {f"models/{n}.sql": incremental(site, select(columns, rows), **c) for n, c in configs.items()}
        )
        return site.attempt(f"{command} --warn-error-options '{{error: [large-loss]}}'")

    whole = [(key, D1) for key in range(1, 7)]
    build(whole, "run")
    # The row of a new day replaces nothing.
    for name, result in build([(1, D1), (7, D2)], "run").items():
        lost = 5 if name == "by_day" or (name == "overwritten" and site.type != "snowflake") else 4
        assert f"removes {lost} of the 6 rows" in result["message"], result["message"]
        assert site.rows(name, "id, dt") == whole
    assert {result["status"] for result in build(whole[:3], "run").values()} == {"success"}
    assert site.rows("refreshed", "id, dt") == whole[:3]


def test_a_snapshot_keeps_one_current_version_of_each_key(site):
    def take(rows, flags=""):
        query = select({"id": INT, "val": TEXT, "seen": TIME}, rows)
        config = {"unique_key": "id", "strategy": "timestamp", "updated_at": "seen", "hard_deletes": "invalidate"}
        text = f"{{% snapshot s %}}{model(site.type, query, **config)}{{% endsnapshot %}}"
        site.project.write({"snapshots/s.sql": text})
        return site.project.run(f"snapshot {flags}", exit=int(bool(flags))).output

    def current():
        return site.query(f"select id, val from {site.relation('s')} where dbt_valid_to is null")

    early, late = "2024-01-01 00:00:00", "2024-02-01 00:00:00"
    steady = [(3, "a", early), (None, "a", early)]
    assert "id = 3 (2 rows)" in take([(1, "a", None), (2, "a", early), (3, "older", None), *steady])
    assert "Warning" not in take([(1, "b", None), *steady])
    assert "id = 1 (2 rows)" in take([(1, "c", early), (1, "d", late), (2, "a", early), *steady])
    assert "removes 3 of the 4 rows" in take(steady[:1], "--warn-error")
    assert current() == [(1, "d"), (2, "a"), (3, "a"), (None, "a")]
    assert site.rows("s", "count(*), count(distinct dbt_scd_id)") == [(7, 7)]


@pytest.mark.warehouses("duckdb", "postgres")
def test_verify_finds_one_change_among_a_thousand_floats(site):
    def write(noise, last):
        floats = "".join(f", cast(id + {k} as float8) * {noise} as c{k}" for k in range(998))
        query = f"select id{floats}, cast({last} as float8) as c from (values (1), (2), (3)) as ids (id)"
        site.project.write({"models/m.sql": incremental(site, query, unique_key="id")})

    write(1, "id")
    site.project.run("run")
    write(1.000000000001, "least(id, 2)")
    assert "1 row missing, 1 extra" in site.project.run("verify", exit=1).stdout
