import json
import re

from tests.execution.ledger.meter import READINGS, days, install, model, on

MERGED = "{{ config(materialized='incremental', incremental_strategy='append') }} select * from raw.things"


def verdict(project, flags="", exit=0):
    [found] = json.loads(project.run(f"verify --output json {flags}", exit=exit).stdout)["models"]
    return found


def mend(project, text):
    commands = re.findall(r"^    `strate (.*)`", text, re.MULTILINE)
    assert commands, text
    for command in commands:
        project.run(f"{command} --warn-error")


def test_duplicates_count_while_nulls_nested_values_and_float_noise_are_equal(project):
    project.query("""
        create schema raw;
        create table raw.things as select i as id, null::text as note, [{'a': i}] as nested, map {'k': i} as pairs,
            '{"a": 1}'::json as document, 0.3::double as total, [1e300, 'nan', 'inf'][i + 1]::double as odd
        from range(3) t(i)
    """)
    project.write({"models/m.sql": MERGED})
    project.run("run")
    project.query("update raw.things set total = 0.1::double + 0.2::double")
    assert verdict(project)["equal"]
    project.query("insert into analytics.m select * from analytics.m where id = 1")
    project.query("update raw.things set total = 0.3001 where id = 2")
    found = verdict(project, exit=1)
    assert (found["missing_rows"], found["extra_rows"]) == (1, 2)
    assert verdict(project, "--ignore-columns total", exit=1)["missing_rows"] == 0


def test_a_batch_that_building_again_would_mend_is_stale(project):
    install(project, m=model(), total="{{ config(materialized='table') }} select sum(watts) from {{ ref('m') }}")
    project.run(f"run {on(10)}")
    project.query("update raw.readings set watts = '9' where read_at = '2025-01-03 05:00'")
    assert [(b["id"], b["cause"]) for b in verdict(project, on(10), exit=1)["batches"]] == [("20250103", "stale")]
    assert verdict(project, f"{days(4, 9)} {on(10)}")["equal"]
    text = project.run(f"verify {on(10)}", exit=1).stdout
    assert "2025-01-03 05:00:00 | 9" in text and "reaches total." in text
    mend(project, text)
    assert verdict(project, on(10))["left_out"] == {"query_outside_batches": 42}
    assert project.rows("total") == [(28,)]


def test_a_batch_whose_input_has_expired_is_not_sent_to_be_rebuilt(project):
    install(project, m=model())
    project.run(f"run {on(10)}")
    project.query("delete from raw.readings where read_at < '2025-01-03'")
    text = project.run(f"verify {on(10)}", exit=1).stdout
    assert "expired: 20250101, 20250102." in text and "strate run" not in text


def test_a_running_total_is_sliced_and_unbuilt_batches_are_left_out(project):
    install(project, m=model(f"select read_at, count(*) over (order by read_at) as seen from {READINGS}"))
    project.run(f"run {days(1, 3)} {on(10)}")
    found = verdict(project, on(10), exit=1)
    assert [(b["id"], b["cause"]) for b in found["batches"]] == [("20250102", "slicing"), ("20250103", "slicing")]


def test_a_missing_table_or_column_is_a_difference(project):
    project.query("create schema raw; create table raw.things as select 1 as id")
    project.write({"models/m.sql": MERGED})
    assert "does not exist" in verdict(project, exit=1)["notes"][0]
    assert "could not be compared" in project.run("verify", exit=1).stdout
    project.run("run")
    project.query("alter table raw.things add column colour text")
    assert verdict(project, exit=1)["notes"] == ["Only the query has colour."]


def test_what_a_type_from_the_first_build_cuts_off_is_a_difference(project):
    project.query("create schema raw; create table raw.things as select 1 as price, date '2025-01-01' as sold")
    project.write({"models/m.sql": MERGED})
    project.run("run")
    project.query(
        "alter table raw.things alter price type decimal(9, 2); alter table raw.things alter sold type timestamp"
    )
    assert verdict(project)["equal"]
    project.query("update raw.things set price = 1.25, sold = '2025-01-01 08:00'")
    assert verdict(project, "--ignore-columns sold", exit=1)["missing_rows"] == 1
    assert verdict(project, "--ignore-columns price", exit=1)["missing_rows"] == 1


def test_a_fix_is_suggested_and_deleting_only_with_a_caution(project):
    project.query("create schema raw; create table raw.things as select i as id, 1 as price from range(3) t(i)")
    project.write({"models/m.sql": MERGED.replace("incremental_strategy='append'", "unique_key='id'")})
    project.run("run")
    project.query("update raw.things set price = 2 where id = 1")
    text = project.run("verify --ignore-columns nothing", exit=1).stdout
    assert "`strate verify --fix --select m --ignore-columns nothing`" in text
    mend(project, text)
    assert project.rows("m") == [(0, 1), (1, 2), (2, 1)]
    project.query("delete from raw.things where id = 0")
    text = project.run("verify", exit=1).stdout
    assert "no longer gives 1 row" in text and "To mend it" not in text


def test_rounded_decimals_and_rows_that_no_batch_holds(project):
    thirds = f"select read_at, (1 / 3)::decimal(9, {{}}) as share from {READINGS}".replace("{}", "%d")
    install(project, m=model(thirds % 2))
    project.run(f"run {on(3)}")
    project.write({"models/m.sql": model(thirds % 6)})
    text = project.run(f"verify {on(3)}", exit=1).stdout
    assert "rounds or cuts off 6 values" in text
    mend(project, text)
    project.query("insert into raw.readings values (null, '1'); insert into analytics.m values ('1999-01-01', 1)")
    found = verdict(project, on(3), exit=1)
    assert (found["missing_rows"], found["extra_rows"], found["batches"], len(found["notes"])) == (1, 1, [], 2)


def test_two_columns_of_one_name_are_compared_as_the_table_names_them(project):
    project.query("create schema raw; create table raw.things as select 1 as id")
    project.write({"models/m.sql": MERGED.replace("*", "id, id + 1 as id")})
    project.run("run")
    assert verdict(project)["equal"]
