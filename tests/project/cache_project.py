"""A project in which every file, variable and flag has several versions, for random sequences of edits."""

from tests.harness import PROJECT_FILE, profiles

PACKAGE = "dbt_packages/kit/"


def macro(name: str, body: str, arguments: str = "") -> str:
    return f"{{% macro {name}({arguments}) %}}{body}{{% endmacro %}}"


def tagged(expression: str) -> str:
    return f"{{{{ config(tags=[({expression}) | string]) }}}} select 1 as id"


# The first version of each is the one that the project starts with. None leaves the file out.
FILES: dict[str, list[str | None]] = {
    "dbt_project.yml": [
        PROJECT_FILE + settings
        for settings in (
            "vars: {colour: red, sizes: [1]}\nflags: {own_flag: true}",
            'vars: {colour: "{{ label() }}", sizes: [2], kit: {colour: green}}',
            "models: {shop: {+materialized: table, marts: {+schema: marts, +tags: [mart]}}, kit: {+tags: [kit]}}",
            "models: {shop: {marts: {c: {+enabled: false}}, nowhere: {+tags: [x]}}}\ndata_tests: {+severity: warn}",
            "models: {+post-hook: \"{{ label() }}\", +alais: x, +meta: {tier: \"{{ env_var('SHOP_TIER', 't') }}\"}}",
            "dispatch: [{macro_namespace: kit, search_order: [kit]}]\nsources: {shop: {raw: {+tags: [raw]}}}",
            'quoting: {identifier: false}\nflags: {own_flag: true}\non-run-end: ["{{ label() }}"]',
            "seeds: {+schema: seeds}\nunit_tests: {+tags: [unit]}\nexposures: {+enabled: false}",
        )
    ],
    "profiles.yml": [profiles(prod={"schema": "live"}), profiles(dev={"schema": "mine"}, prod={"threads": 2})],
    "macros/label.sql": [
        macro("label", "one"),
        macro("label", "{{ inner() }}") + macro("inner", "{{ var('colour', 'none') }}"),
        macro("label", "{{ inner() }}") + macro("inner", "{{ exceptions.warn('inner') }}{{ target.name }}"),
        "\n\n" + macro("label", "{{ env_var('SHOP_TIER', 'none') }}"),
    ],
    "macros/extra.sql": [
        None,
        macro("optional", "here"),
        macro("default__greet", "root"),
        macro("duckdb__greet", "duck"),
        macro("ref", "{{ return(builtins.ref('base')) }}", "name"),
        macro("default__test_not_null", "select * from {{ ref('base') }}", "model, column_name"),
        macro("generate_schema_name", "{{ target.name }}_{{ custom or node.name }}", "custom, node"),
        macro("default__generate_alias_name", "{{ node.name }}_{{ var('colour', 'x') }}", "custom, node"),
    ],
    "tests/generic/positive.sql": [
        "{% test positive(model, column_name) %}select 1{% endtest %}",
        "{% test positive(model, column_name) %}{{ config(severity='warn') }}select {{ label() }}{% endtest %}",
    ],
    "models/base.sql": ["select 1 as id"],
    "models/a.sql": [
        tagged("label()"),
        "{{ config(enabled=var('colour', '') != 'blue') }} select 1 as id",
        "{{ config(group='finance') }} select * from {{ source('raw', 'events') }}",
        "{{ broken",
    ],
    "models/marts/c.sql": ["select * from {{ ref('base') }}", tagged("this"), None],
    "models/reads/optional.sql": [tagged("optional() if optional is defined else 'absent'")],
    "models/reads/by_name.sql": [tagged("context.get('optional') is none"), tagged("'optional' in context")],
    "models/reads/in_package.sql": [tagged("kit.greet() ~ (kit.spare is defined)"), tagged("kit | list")],
    "models/reads/variables.sql": [
        tagged("var('colour', 'none')"),
        tagged("var.has_var('sizes')"),
        "{% do var('sizes', []).append(9) %}" + tagged("ref.config.vars.to_dict() ~ ref.config.cli_vars"),
    ],
    "models/reads/variables_too.sql": [tagged("var('sizes', [])")],
    "models/reads/environment.sql": [tagged("env_var('SHOP_TIER', 'none')")],
    "models/reads/metadata.sql": [tagged("dbt_metadata_envs")],
    "models/reads/behaviour.sql": [tagged("adapter.behavior.own_flag")],
    "models/reads/search_order.sql": [tagged("adapter.dispatch('wave', 'kit')()")],
    "macros/wave.sql": [macro("default__wave", "root")],
    PACKAGE + "macros/wave.sql": [macro("default__wave", "kit")],
    "models/reads/target.sql": [tagged("target.name"), tagged("tojson(target)"), tagged("dict(target).threads")],
    "models/reads/flags.sql": [
        tagged("flags.FAIL_FAST"),
        tagged("invocation_args_dict.get('target')"),
    ],
    "models/docs.md": ["{% docs id %}The key.{% enddocs %}", "{% docs id %}Another.{% enddocs %}", None],
    "models/properties.yml": [
        "models: [{name: a, columns: [{name: id, description: \"{{ doc('id') }}\", data_tests: [not_null, unique]}]}]",
        "models: [{name: a, config: {tags: [\"{{ var('colour', 'x') }}\"]}, columns: [{name: id, tests: [positive]}]}]",
        "models: [{name: a, columns: [{name: id, quote: true, tags: [key], data_tests: [not_null, unique]}]}]",
        "models: [{name: a, deprecation_date: 2999-01-01, config: {meta: {at: 2024-01-01 10:00:00, 1: 2}}}]",
        "models: [{name: c, event_time: at, columns: [{name: id, tests: [relationships: {to: ref('a'), field: id}]}]}]",
        "models: [{name: a, latest_version: 1, versions: [{v: 1}], data_tests: [unique: {column_name: id}]}]",
        "models: [{name: gone}]\nmodles: []\nmacros: [{name: label, description: A label.}]",
        None,
    ],
    "models/sources.yml": [
        "sources: [{name: raw, tables: [{name: events, columns: [{name: id, data_tests: [not_null]}]}]}]",
        'sources: [{name: raw, schema: "{{ target.name }}", tables: [{name: events}, {name: other}]}]',
    ],
    "models/others.yml": [
        f"groups: [{{name: finance, owner: {{name: F}}}}]\n{more}"
        for more in (
            "exposures: [{name: board, type: dashboard, owner: {name: F}, depends_on: [ref('base')]}]",
            "unit_tests: [{name: one, model: a, given: [], expect: {format: csv, fixture: one}}]",
            "snapshots: [{name: s, relation: ref('base'), config: {strategy: check, check_cols: all, unique_key: id}}]",
        )
    ],
    "tests/fixtures/one.csv": ["id\n1\n", "id\n2\n"],
    "seeds/rates.csv": ["id\n1\n", "id\n2\n", None],
    PACKAGE + "dbt_project.yml": ["name: kit", "name: kit\nvars: {colour: grey}\nmodels: {kit: {+schema: kit}}"],
    PACKAGE + "macros/greet.sql": [
        macro("greet", "{{ adapter.dispatch('greet', 'kit')() }}") + macro("default__greet", "kit") + more
        for more in ("", macro("spare", ""), macro("label", "the kit's"), macro("duckdb__greet", "kit's duck"))
    ],
    PACKAGE + "models/part.sql": [tagged("label() ~ greet()"), tagged("var('colour', 'none')")],
    PACKAGE + "models/docs.md": ["{% docs id %}The kit's key.{% enddocs %}"],
}
ENVIRONMENT: dict[str, list[str | None]] = {
    "SHOP_TIER": [None, "gold", "silver"],
    "DBT_ENV_CUSTOM_ENV_TEAM": [None, "data"],
}
FLAGS: dict[str, list[list[str]]] = {
    "target": [[], ["--target", "prod"]],
    "vars": [[], ["--vars", "colour: blue"], ["--vars", "sizes: [3]"]],
    "fail fast": [[], ["--fail-fast"]],
}
