import pytest

from tests.conformance.sql import model
from tests.execution.ledger.meter import model as batched


@pytest.mark.warehouses("postgres")
def test_a_second_run_waits_names_the_holder_and_a_killed_run_frees_the_table(site):
    project = site.project
    hook = "{{ log('holding', info=true) if execute }} select pg_sleep({{ var('seconds', 0) }})"
    project.write({"models/m.sql": model(site.type, "select 1 as id", materialized="incremental", pre_hook=hook)})
    with project.start("run --vars 'seconds: 20' --target-path first") as first:
        try:
            next(line for line in first.stdout if "holding" in line)
            output = project.run("run --lock-timeout 1", exit=1).output
        finally:
            first.kill()
    assert "Waiting for" in output and "Another run is writing" in output and "process" in output
    project.run("run")
    assert site.rows("m") == [(1,)]


@pytest.mark.warehouses("postgres")
def test_a_role_that_may_not_use_the_ledger_gets_dbts_behaviour_and_a_warning(site):
    project, role = site.project, f"{site.schema}_role"
    project.write({"models/m.sql": batched("select timestamp '2025-01-09 10:00' as read_at")})
    project.run("run --as-of 2025-01-02T09:00")
    with site.connection() as connection:
        connection.execute(f"create role {role}; grant usage on schema {site.schema} to {role}")
        connection.execute(f"grant all on {site.relation('m')} to {role}")
        try:
            site.change_profile(role=role)
            assert "_strate_ledger" in project.run("run --as-of 2025-01-09T12:00").output
            assert len(project.results()["model.shop.m"]["batch_results"]["successful"]) == 2
            assert site.rows("m", "count(*)") == [(1,)]
        finally:
            site.change_profile()
            connection.execute(f"drop owned by {role}; drop role {role}")
