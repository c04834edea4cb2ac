"""A model's Jinja reaches the project and the warehouse, and nothing else of the machine."""

import pytest


@pytest.mark.parametrize(
    "expression",
    [
        "''.__class__.__mro__[1].__subclasses__()",
        "ref.__globals__['__builtins__']['open']('made.csv', 'w')",
        "'{0.__class__.__mro__}'.format(this).missing()",
        "modules.os.getcwd()",
        "run_query('select 1').column_types[0].locale.parse('fr')",
        "this.dialect.complete_profile({})",
        "modules.re.enum.sys.modules.keys()",
        "modules.datetime.sys.modules.keys()",
        "run_query('select 1').to_csv('made.csv')",
    ],
)
def test_python_and_files_are_out_of_reach(project, expression):
    project.write({"models/m.sql": f"{{% if execute %}}{{% do {expression} %}}{{% endif %}} select 1"})
    assert "models/m.sql:1" in project.run("run", exit=1).output
    assert not (project.root / "made.csv").exists()


def test_the_usual_context_is_there(project):
    values = {
        "this.schema ~ '.' ~ this.identifier": "analytics.m",
        "target.type": "duckdb",
        "project_name ~ ' ' ~ model.name": "shop m",
        "config.get('materialized')": "view",
        "run_started_at.strftime('%d %B %Y')": "02 March 2023",
        "modules.datetime.date(2023, 3, 1) - modules.datetime.timedelta(1)": "2023-02-28",
        "modules.re.sub('a+', 'o', 'baat')": "bot",
        "fromjson(tojson({'a': [1]}))['a'][0]": "1",
        "env_var('CROP') ~ env_var('ABSENT', '!')": "rye!",
        "run_query('select 6 * 7').columns[0].values()[0] if execute": "42",
        "adapter.get_columns_in_relation(ref('parent')) | map(attribute='name') | join": "ab",
        "doubled(4)": "8",
    }
    project.write(
        {
            "macros/doubled.sql": "{% macro doubled(n) %}{{ return(n * 2) }}{% endmacro %}",
            "models/parent.sql": "select 1 as a, 2 as b",
            "models/m.sql": "select " + ", ".join(f"'{{{{ {code} }}}}' as c{n}" for n, code in enumerate(values)),
        }
    )
    project.run("run --as-of 2023-03-02T09:00", env={"CROP": "rye"})
    assert dict(zip(values, project.rows("m")[0], strict=True)) == values
