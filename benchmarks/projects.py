"""The projects that workloads run, generated at any scale."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tests.offline import DUCKDB_SETTINGS

DATABASE = "bench.duckdb"
OUTPUT = {"type": "duckdb", "path": DATABASE, "threads": 4, "settings": DUCKDB_SETTINGS}
COMMON_FILES = {
    "dbt_project.yml": "name: bench\nprofile: bench\n",
    "profiles.yml": json.dumps({"bench": {"target": "bench", "outputs": {"bench": OUTPUT}}}),
}

PAGE_VIEWS_YAML = """
sources:
  - name: raw
    tables: [{name: page_views}]
models:
  - name: stg_page_views
    config: {event_time: viewed_at}
"""
SESSION_COLUMNS = (
    "session_id, user_id, min(viewed_at) as started_at, max(viewed_at) as ended_at, count(*) as page_views"
)
# What a person would write to get the rows of all the daily batches from one statement.
FUSED_BY_HAND = f"""
create view stg_page_views as select * from raw.page_views;
create table sessions as
select {SESSION_COLUMNS} from stg_page_views group by session_id, user_id, cast(viewed_at as date)
"""
LATE_PAGE_VIEWS = """
insert into raw.page_views select -range, -range, 1, '/late', current_date - interval 1 day from range(1, 101)
"""
ONE_LATE_PAGE_VIEW = """
insert into raw.page_views select -1, -1, 1, '/late', min(viewed_at) + interval 1 day from raw.page_views
"""


@dataclass(frozen=True)
class Project:
    size: str
    files: dict[str, str]
    data: str = ""
    """SQL that fills the database before either engine sees it."""


def sessions(scale: float, extra_columns: str = "", days: int = 0) -> Project:
    """Page views in sessions of eight, up to today. Some sessions cross midnight, where the batches split them."""
    rows = max(8, round(10_000_000 * scale))
    days = days or max(5, round(366 * min(scale, 1)))
    begin = datetime.now(UTC).date() - timedelta(days=days - 1)
    model = f"""
        {{{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='started_at',
                  batch_size='day', lookback=3, begin='{begin}') }}}}
        select {SESSION_COLUMNS}{extra_columns}
        from {{{{ ref('stg_page_views') }}}}
        group by session_id, user_id
    """
    last_start = days * 86_400 - 8 * 200
    data = f"""
        create schema raw;
        create table raw.page_views as
        select
            range as page_view_id,
            range // 8 as session_id,
            range // 8 * 7919 % 100000 as user_id,
            '/products/' || range * 31 % 1000 as path,
            timestamp '{begin}' + to_seconds(range // 8 * 8 * {last_start} // {rows} + range % 8 * 200) as viewed_at
        from range({rows})
    """
    files = {
        "models/page_views.yml": PAGE_VIEWS_YAML,
        "models/stg_page_views.sql": "select * from {{ source('raw', 'page_views') }}",
        "models/sessions.sql": model,
    }
    return Project(f"{rows:,} page views over {days} days", COMMON_FILES | files, data)


def sessions_with_batch_id(scale: float) -> Project:
    return sessions(scale, ", '{{ model.batch.id if model.batch }}' as batch_id")
