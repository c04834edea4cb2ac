"""A template that does not end is stopped and named."""

ENDLESS = {
    "nested": "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
    "growing": "{% set items = [1] %}{% for item in items %}{% do items.append(item) %}{% endfor %}",
    "in_macro": "{{ spin() }}",
    "branching": "{{ branch(60) }}",
    "drained": "{{ modules.itertools.count() | max }}",
}
MACROS = """
{% macro spin() %}{% set n = range(99999) %}{% for a in n %}{% for b in n %}{% endfor %}{% endfor %}{% endmacro %}
{% macro branch(n) %}{% if n %}{{ branch(n - 1) }}{{ branch(n - 1) }}{% endif %}{% endmacro %}
"""
SLOW_QUERY = """{% for n in range(400) %}
{% do run_query('select sum(hash(range)) from range(9e7::int)') if n == 200 %}{% endfor %}"""


def test_endless_templates_fail_and_one_that_waits_for_a_query_does_not(project):
    bodies = ENDLESS | {"waiting": SLOW_QUERY}
    project.write({f"models/{n}.sql": f"{{% if execute %}}{body}{{% endif %}} select 1" for n, body in bodies.items()})
    project.write({"macros/m.sql": MACROS})
    output = project.run("run", exit=1, env={"STRATE_TEMPLATE_SECONDS": "0.2"}).output
    assert project.statuses() == dict.fromkeys(ENDLESS, "error") | {"waiting": "success"}
    assert "models/growing.sql:1: The template was stopped" in output
    assert "macros/m.sql:2: The template was stopped" in output
