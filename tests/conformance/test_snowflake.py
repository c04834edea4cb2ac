"""What only Snowflake has: sessions in another zone, a warehouse for one model, and its own form of grants."""

import json
import re
from collections import defaultdict

import pytest

from tests.conformance.proxies import http_proxy, through
from tests.conformance.sql import INT, model, select
from tests.conformance.test_ledger import BATCHED

pytestmark = pytest.mark.warehouses("snowflake")

TIMES = ["2024-01-01 23:59:59", "2024-01-02 00:00:00", "2024-01-02 23:59:59", "2024-01-03 00:00:00"]
SPELLINGS = {"date": "{:.10}", "timestamp_ntz": "{}", "timestamp_ltz": "{}+00:00", "timestamp_tz": "{}+00:00"}


def test_windows_do_not_move_with_the_sessions_zone(site):
    site.change_profile(timezone="Asia/Tokyo")
    for first, window in (
        (0, "2024-01-01 --event-time-end 2024-01-04"),
        (10, "2024-01-02 --event-time-end 2024-01-03"),
    ):
        for kind, spelling in SPELLINGS.items():
            rows = select({"id": INT, "ts": kind}, [(first + n, spelling.format(ts)) for n, ts in enumerate(TIMES)])
            site.project.write(
                {
                    f"models/{kind}_input.sql": model(site.type, rows, materialized="table", event_time="ts"),
                    f"models/by_{kind}.sql": model(
                        site.type, f"select * from {{{{ ref('{kind}_input') }}}}", **BATCHED
                    ),
                }
            )
        site.project.run(f"run --event-time-start {window}")
    assert site.rows("timestamp_ltz_input", "min(cast(cast(ts as timestamp_ntz) as date))")[0][0].day == 2
    for kind in SPELLINGS:
        assert site.rows(f"by_{kind}", "id") == [(0,), (3,), (11,), (12,)], kind


def test_a_warehouse_and_a_tag_stay_with_their_model_and_grants_become_the_configured_ones(site):
    warehouses, built, changes = defaultdict(str), {}, []
    held = [("OWNERSHIP", "ROLE", "LOADER"), ("SELECT", "ROLE", "GONE"), ("SELECT", "ROLE", "KEPT")]
    held.append(("SELECT", "SHARE", "PARTNER"))
    listing = " union all ".join(
        f"select '{p}' as privilege, '{t}' as granted_to, '{g}' as grantee_name" for p, t, g in held
    )

    def rule(request):
        if "query-request" not in request.path:
            return request.forward()
        body, session = json.loads(request.body), request.headers["Authorization"]
        sql = re.sub(r"/\*.*?\*/", "", body["sqlText"]).strip()
        if sql.startswith("use warehouse"):
            warehouses[session] = sql.split()[-1]
        elif made := re.match(r"create or replace transient table \S+\.(\w+)", sql):
            built[made[1]] = warehouses[session], (body.get("parameters") or {}).get("QUERY_TAG")
        elif sql.startswith(("grant", "revoke")):
            changes.append(sql.replace(str(site.relation("a")), "a"))
            sql = "select 1"
        return request.forward(body=json.dumps(body | {"sqlText": listing if sql.startswith("show grants") else sql}))

    config = {"snowflake_warehouse": "large", "query_tag": "it's", "grants": {"select": ["kept", "new"]}}
    site.project.write({"models/a.sql": model(site.type, "select 1 as id", materialized="table", **config)})
    site.project.write({"models/b.sql": model(site.type, "select * from {{ ref('a') }}", materialized="table")})
    with through(site, http_proxy, rule):
        site.project.run("run")
    assert built == {"a": ("large", "it's"), "b": ("", None)}
    assert changes == ['revoke SELECT on table a from role "GONE"', "grant select on table a to new"]


def test_a_change_of_type_that_was_cut_short_keeps_the_column(site):
    config = {"materialized": "incremental", "on_schema_change": "sync_all_columns"}
    site.project.write({"models/m.sql": model(site.type, "select 2 as id, 'new' as val", **config)})
    val, half_made = (
        site.backend.expressions.quote(f"{site.backend.dialect.fold(n)}__strate_retyped") for n in ("val", "id")
    )
    site.query(site.backend.ddl.create_schema(site.relation()))
    site.query(f"create table {site.relation('m')} as select 1 as id, 'old' as {val}, 0 as {half_made}")
    site.project.run("run")
    assert site.rows("m") == [(1, "old"), (2, "new")]


def test_a_views_columns_get_their_comments_as_it_is_made(site):
    view = model(site.type, "select 1 as id, 2 as other", persist_docs={"columns": True})
    described = "models: [{name: m, columns: [{name: id, description: the key}]}]"
    site.project.write({"models/m.sql": view, "models/m.yml": described})
    site.project.run("run")
    assert """("ID" comment 'the key', "OTHER" comment '') as""" in site.project.read("target/run/shop/models/m.sql")
    assert site.rows("m", "id, other") == [(1, 2)]
