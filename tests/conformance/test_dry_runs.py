"""The marks of a dry run, in each warehouse's own state table."""

from tests.conformance.sql import INT, model, select


def test_a_run_after_an_empty_one_has_every_row(site):
    newer = "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"
    site.project.write(
        {
            "models/base.sql": model(site.type, select({"id": INT}, [(1,), (2,)]), materialized="table"),
            "models/v.sql": "select * from {{ ref('base') }}",
            "models/m.sql": model(site.type, f"select * from {{{{ ref('v') }}}} {newer}", materialized="incremental"),
        }
    )
    site.project.run("run --empty")
    site.project.run("run --select m")
    assert site.rows("m") == [(1,), (2,)]
    assert site.rows("_strate_dry_runs") == []
