"""Hooks and templates that end or hold a transaction, and what is left when a write then fails."""

from strate.api import invoke
from strate.execution.warehouse.transaction import Transaction
from tests.pings import SIZES, add_pings, incremental, march, microbatch, set_sizes, sizes

BLOCK = "{% call statement('n', fetch_result=true) %}select 1{% endcall %}\n"


def test_a_statement_block_does_not_tie_batches_together(project):
    add_pings(project)
    set_sizes(project, 1, broken_on=3)
    project.write({"models/m.sql": microbatch(BLOCK + SIZES)})
    project.run(f"run {march(1, 4)}", exit=1)
    assert len(project.results()["model.shop.m"]["batch_results"]["successful"]) == 3
    assert sizes(project) == [1, 1, 1]


def test_a_write_after_a_hook_that_committed_is_still_whole_or_nothing(project):
    query = """select i as id, {{ "'x'" if is_incremental() else 1 }} as v from range(3) r(i)"""
    project.write({"models/m.sql": incremental(query, unique_key="id", pre_hook="commit")})
    project.run("run")
    project.run("run", exit=1)
    assert project.rows("m") == [(0, 1), (1, 1), (2, 1)]


def test_a_post_hook_may_not_roll_the_rows_back_under_a_success(project):
    project.write({"models/m.sql": "{{ config(materialized='table', post_hook='rollback') }} select 1 as id"})
    assert "ROLLBACK" in project.run("run", exit=1).output
    assert project.relations() == {}


def test_a_table_that_was_rolled_back_is_not_in_the_catalog(project):
    fails = "{{ config(materialized='table', post_hook='select error(1)') }} select 1 as id"
    looks = "{{ log('found' if adapter.get_relation('wh', 'analytics', 'a') else 'absent', true) if execute }} select 1"
    project.write({"models/a.sql": fails, "models/b.sql": looks})
    assert "absent" in project.run("run --threads 1", exit=1).output


def test_a_thread_sees_what_another_built_while_a_third_was_in_a_transaction(project):
    table = "{{{{ config(materialized='table', {}) }}}} select 1 as id"
    project.write(
        {
            "models/fast.sql": table.format(
                "pre_hook='select sleep_ms(200)', post_hook='create index i on {{this}}(id)'"
            ),
            "models/slow.sql": table.format("pre_hook=['create table analytics.t (x int)', 'select sleep_ms(900)']"),
            "models/child.sql": "-- {{ ref('slow') }}\nselect {{ load_relation(ref('fast')) is not none }} as found",
        }
    )
    project.run("run --threads 3")
    assert project.rows("child") == [(True,)]


def test_compiling_leaves_no_transaction_open(project, monkeypatch):
    writes = "{% call statement('n') %}create table if not exists main.made as select 1{% endcall %}"
    project.write({"models/a.sql": writes + "{{ 1 / 0 if execute }}", "models/b.sql": BLOCK + "select 1"})
    made, start = [], Transaction.__init__
    monkeypatch.setattr(Transaction, "__init__", lambda self, *given: (made.append(self), start(self, *given))[1])
    monkeypatch.chdir(project.root)
    assert [result.failed for result in invoke(["compile", "--threads", "1"]).results] == [True, False]
    assert made
    assert not any(transaction.is_open for transaction in made)


def test_nothing_is_altered_before_the_new_rows_are_validated(project):
    """On this warehouse a rollback would not undo the ALTER."""
    project.rehearse("snowflake")
    config = {"unique_key": "id", "on_schema_change": "sync_all_columns"}
    project.write({"models/m.sql": incremental("select 1 as id, 'kept' as old", **config)})
    project.run("run")
    project.write({"models/m.sql": incremental("select 1 as id, 2 as added union all select 1, 3", **config)})
    output = project.run("run --debug", exit=1).output
    assert "no single answer" in output and "alter table" not in output.lower()
    assert project.rows("m") == [(1, "kept")]


def test_plan_and_run_have_the_same_plan(project):
    add_pings(project)
    models = {"by_day": microbatch(), "keyed": incremental(SIZES, unique_key="sent_at"), "seen": SIZES}
    project.write({f"models/{name}.sql": text for name, text in models.items()})

    def plans(command):
        lines = project.run(f"{command} --debug --as-of 2023-03-03").output.splitlines()
        return sorted(line[line.index("Plan for") :] for line in lines if "Plan for" in line)

    for _ in ("first build", "later run"):
        planned = plans("plan")
        assert len(planned) == len(models)
        assert plans("run") == planned
    assert planned[1].endswith("stage; validate columns, rows; alter by ignore; write by replace_keys; publish")


def test_a_model_whose_pre_hook_drops_its_table_is_built_whole(project):
    query = "select i as id from range(4) r(i) {% if is_incremental() %} where i > 2 {% endif %}"
    project.write({"models/m.sql": incremental(query, pre_hook="drop table if exists {{ this }}")})
    project.run("run")
    project.run("run")
    assert project.rows("m") == [(0,), (1,), (2,), (3,)]


def test_a_template_that_names_its_table_in_another_way_still_joins_the_transaction(project):
    clears = "{% if is_incremental() %}{% do run_query('delete from Analytics.M') %} select error('no') as id"
    project.write({"models/m.sql": incremental(clears + "{% else %} select 1 as id {% endif %}")})
    project.run("run")
    project.run("run", exit=1)
    assert project.rows("m") == [(1,)]


def test_every_batch_sees_what_the_pre_hook_set_on_the_connection(project):
    add_pings(project, days=8)
    query = f"{SIZES} where size::int = getvariable('wanted') and sleep_ms(30) is null"
    project.write({"models/m.sql": microbatch(query, pre_hook="set variable wanted = 1")})
    project.run(f"run --threads 4 --no-fuse {march(1, 8)}")
    assert sizes(project) == [1] * 8


def test_a_failed_batch_says_that_a_pre_hook_has_changed_the_table(project):
    add_pings(project)
    hook = "{% if is_incremental() %} delete from {{ this }} where day(sent_at) = 1 {% endif %}"
    project.write({"models/m.sql": microbatch(pre_hook=hook)})
    project.run(f"run {march(1, 4)}")
    set_sizes(project, 1, broken_on=3)
    assert "pre-hooks did to the table was committed" in project.run(f"run {march(3, 3)}", exit=1).output


def test_a_failure_says_that_a_pre_hook_had_committed_its_change(project):
    hooks = ["{% if is_incremental() %} delete from {{ this }} {% endif %}", "commit"]
    project.write({"models/m.sql": incremental("select cast('{{ var('n', 1) }}' as int) as n", pre_hook=hooks)})
    project.run("run")
    assert "did to the table was committed" in project.run("run --vars 'n: x'", exit=1).output
