import json

SOURCES = """
sources:
  - name: main
    config:
      loaded_at_field: loaded
      freshness: {warn_after: {count: 12, period: hour}, error_after: {count: 2, period: day}}
    tables:
      - {name: fresh, identifier: loads}
      - {name: late, identifier: loads, config: {freshness: {filter: hours > 1}}}
      - {name: stale, identifier: loads, config: {freshness: {filter: hours > 24}}}
      - {name: empty, identifier: loads, config: {freshness: {filter: 'false'}}}
      - {name: queried, identifier: loads, config: {loaded_at_query: "select min(loaded) from {{ this }}"}}
      - {name: unwatched, identifier: loads, config: {freshness: null}}
      - {name: absent}
"""


def test_statuses_and_selecting_what_is_fresher(project):
    project.query(
        "create table loads as select hours, now() - to_hours(hours) as loaded from unnest([1, 24, 99]) t(hours)"
    )
    project.write(
        {
            "models/s.yml": SOURCES,
            "models/a.sql": "from {{ source('main', 'fresh') }}",
            "models/b.sql": "from {{ source('main', 'late') }}",
        }
    )
    project.run("source freshness --target-path before", exit=1)
    results = json.loads(project.read("before/sources.json"))["results"]
    assert {result["unique_id"].rpartition(".")[2]: result["status"] for result in results} == {
        "fresh": "pass",
        "late": "warn",
        "stale": "error",
        "empty": "error",
        "queried": "error",
        "absent": "runtime error",
    }
    project.query("insert into loads values (0, now())")
    project.run("source freshness -s source:main.fresh source:main.late")
    project.run("run -s source_status:fresher+ --state before")
    assert project.statuses() == {"a": "success"}
