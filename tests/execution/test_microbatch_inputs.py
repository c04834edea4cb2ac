"""What a batch reads of its parents."""

import json

import pytest

from tests.pings import PINGS, add_pings, march, microbatch, sizes


def counting(parent: str) -> str:
    """A model whose size, for each day, is the number of rows that it sees of `parent`."""
    return microbatch(f"select sent_at, (select count(*) from {parent}) as size from {PINGS}")


def test_only_parents_with_an_event_time_are_cut_to_the_batch(project):
    add_pings(project)
    seen = {
        PINGS: 1,
        PINGS + " as p": 1,
        "{{ ref('timed') }} t where t.size is not null": 1,
        "{{ ref('inlined') }}": 1,
        "{{ ref('holidays') }}": 1,
        "{{ ref('timed').include(database=false) }}": 1,
        "{{ ref('timed').quote(identifier=false) }}": 1,
        "{{ through_a_macro() }}": 1,
        "{{ ref('untimed') }}": 4,
        "{{ ref('timed').render() }}": 4,
        "{{ source('raw', 'pings').render() }}": 4,
    }
    project.write(
        {
            "models/timed.sql": f"{{{{ config(event_time='at_') }}}} select sent_at as at_, size from {PINGS}",
            "models/inlined.sql": f"{{{{ config(materialized='ephemeral', event_time='sent_at') }}}} from {PINGS}",
            "models/untimed.sql": f"select * from {PINGS}",
            "seeds/holidays.csv": "held_on\n2023-02-28\n2023-03-01\n2023-03-02\n2023-03-03\n",
            "seeds/seeds.yml": "seeds: [{name: holidays, config: {event_time: held_on}}]",
            "macros/m.sql": "{% macro through_a_macro() %}{{ ref('timed') }}{% endmacro %}",
        }
        | {f"models/m{number}.sql": counting(parent) for number, parent in enumerate(seen)}
    )
    project.run(f"build {march(1, 2)}")
    found = {parent: sizes(project, f"m{number}") for number, parent in enumerate(seen)}
    assert found == {parent: [count, count] for parent, count in seen.items()}


def test_the_filter_survives_an_overridden_ref(project):
    add_pings(project)
    override = "{% macro ref(name) %}{% do return(builtins.ref(name).include(database=false)) %}{% endmacro %}"
    project.write(
        {
            "macros/ref.sql": override,
            "models/timed.sql": f"{{{{ config(event_time='sent_at') }}}} select * from {PINGS}",
            "models/m.sql": counting("{{ ref('timed') }}"),
        }
    )
    project.run(f"run {march(1, 3)}")
    assert sizes(project) == [1, 1, 1]


def test_a_row_on_a_boundary_belongs_to_the_later_batch(project):
    add_pings(project, days=0)
    project.query("""
        insert into raw.pings values ('2023-02-28 23:59:59.999999', 1), ('2023-03-01', 2),
            ('2023-03-01 23:59:59.999999', 4), ('2023-03-02', 8), ('2023-03-03', 16), (null, 32)
    """)
    project.write({"models/m.sql": microbatch(f"select min(sent_at) as sent_at, sum(size::int) as size from {PINGS}")})
    project.run(f"run {march(1, 2)}")
    assert sizes(project) == [6, 8]


def test_this_is_read_whole_and_batches_that_read_it_run_in_order(project):
    add_pings(project, days=6)
    running_total = f"""
        select sent_at, 1 {{% if is_incremental() %}} + (select count(*) from {{{{ this }}}}) {{% endif %}} as size
        from {PINGS}
    """
    project.write({"models/m.sql": microbatch(running_total)})
    for flags in ("", "--full-refresh"):
        project.run(f"run --threads 4 {flags} {march(1, 6)}")
        assert sizes(project) == [1, 2, 3, 4, 5, 6]


def rows_scanned(project, sql: str) -> int:
    """The rows of tables that DuckDB's profiler saw the query read."""
    profile = json.loads(project.query(f"explain (analyze, format json) {sql}")[0][1])
    return profile["query"]["total_rows_scanned"]


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_the_filter_reaches_the_base_table_through_a_chain_of_views(project, kind):
    project.query(f"""
        create schema raw;
        create table raw.hits as
        select n, cast(timestamp '2023-03-01' + to_days((n // 20000)::int) as {kind}) as hit_at from range(600000) t(n)
    """)
    project.write(
        {
            "models/raw.yml": "sources: [{name: raw, tables: [{name: hits}]}]",
            "models/renamed.sql": "select n as hit_id, hit_at as seen_at from {{ source('raw', 'hits') }}",
            "models/widened.sql": "select *, hit_id % 7 as shard from {{ ref('renamed') }}",
            "models/timed.sql": "{{ config(event_time='seen_at') }} select * from {{ ref('widened') }}",
            "models/m.sql": microbatch(
                "select shard, min(seen_at) as sent_at, count(*) as size from {{ ref('timed') }} group by shard"
            ),
        }
    )
    project.run(f"run --no-fuse {march(10, 11)}")
    assert sum(sizes(project)) == 40_000
    # DuckDB skips rows in blocks, so it may read up to the 122,880 of one row group.
    assert 20_000 <= rows_scanned(project, project.read("target/compiled/shop/models/m/m_2023-03-11.sql")) <= 122_880
    assert rows_scanned(project, "select shard, min(seen_at) from analytics.timed group by shard") >= 600_000
