"""The site knows of a run of dbt in between."""

from tests.reporting.site.test_health import findings, site_data


def test_what_dbt_did_last_is_on_the_front_page(project, in_dbt):
    project.write({"models/m.sql": "{{ config(materialized='table') }} select {{ var('id', 1) }} as id"})
    project.write({"models/other.sql": "select 1 as id"})
    project.write({"tests/t.sql": "{{ config(severity='warn') }} select * from {{ ref('m') }} where id > 1"})
    project.run("build")
    in_dbt("dbt", "build", "--vars", "id: 2")
    project.run("run --select other")
    assert findings(project) == ["warning: The test t warns. Got"]
    in_dbt("dbt", "run", "--empty", "--select", "m")
    assert "stale: Its last run did not bu" in findings(project)
    in_dbt("dbt", "build")
    for _ in range(2):
        project.run("status --html target/index.html")
    site = site_data(project)
    assert (site["findings"], site["run"]["command"], len(site["nodes"][0]["runs"])) == ([], "dbt build", 4)
