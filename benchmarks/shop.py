"""A project like a company's, at any size: staging, intermediate and mart views with macros, configs and tests.

Each model draws its own columns, macro calls and tests from a seeded generator, so no two have the same text.
"""

from dataclasses import dataclass
from random import Random
from typing import Any

import yaml

from benchmarks.projects import COMMON_FILES, Project

EDITED_MODEL = "stg_orders_0"
_MODELS_IN_A_FOLDER = 10
_SUBJECTS = ("orders", "payments", "refunds", "invoices", "shipments", "returns", "quotes", "credits")
_AMOUNTS = ("amount", "tax", "discount", "fee", "shipping", "tip", "margin", "deposit", "duty", "rebate")
_TEXTS = ("channel", "region", "campaign", "device", "carrier", "segment")
_STATUSES = ("placed", "shipped", "completed", "returned")

_PROJECT_FILE = """
name: bench
profile: bench
vars:
  start_date: "2024-01-01"
  payment_methods: [card, transfer, voucher]
  decimals: 2
  lookback_days: 3
models:
  bench:
    +materialized: view
    +meta: {owner: data}
    staging: {+schema: staging, +tags: [staging]}
    intermediate: {+schema: intermediate, +tags: [intermediate]}
    marts: {+schema: marts, +tags: [marts], +meta: {tier: gold}}
data_tests:
  bench: {+severity: error}
"""
_MACROS = {
    "macros/money.sql": """
{% macro cents_to_units(column, decimals=none) -%}
    {{ return(adapter.dispatch('cents_to_units', 'bench')(column, decimals or var('decimals'))) }}
{%- endmacro %}

{% macro default__cents_to_units(column, decimals) -%}
    round({{ safe_divide(column, 100) }}, {{ decimals }})
{%- endmacro %}

{% macro safe_divide(numerator, denominator) -%}
    ({{ numerator }}) / nullif({{ denominator }}, 0)
{%- endmacro %}
""",
    "macros/text.sql": """
{% macro clean_text(column) -%}
    nullif(lower(trim({{ column }})), '')
{%- endmacro %}

{% macro surrogate_key(columns) -%}
    {%- set parts = [] -%}
    {%- for column in columns -%}
        {%- do parts.append("coalesce(cast(" ~ column ~ " as " ~ dbt.type_string() ~ "), '')") -%}
    {%- endfor -%}
    md5({{ parts | join(" || '-' || ") }})
{%- endmacro %}
""",
    "macros/filters.sql": """
{% macro sum_if(column, value, measure) -%}
    sum(case when {{ column }} = '{{ value }}' then {{ measure }} else 0 end)
{%- endmacro %}

{% macro recent(column) -%}
    {%- if target.name == 'ci' -%}
        {{ column }} >= current_date - {{ var('lookback_days') }}
    {%- else -%}
        {{ column }} >= cast('{{ var("start_date") }}' as date)
    {%- endif -%}
{%- endmacro %}
""",
    "macros/generate_schema_name.sql": """
{% macro generate_schema_name(custom_schema_name, node) -%}
    {%- if custom_schema_name is none or node.resource_type == 'test' -%}
        {{ target.schema }}
    {%- else -%}
        {{ custom_schema_name | trim }}
    {%- endif -%}
{%- endmacro %}
""",
    "tests/generic/at_least.sql": """
{% test at_least(model, column_name, minimum=0) %}
    select {{ column_name }} from {{ model }} where {{ column_name }} < {{ minimum }}
{% endtest %}
""",
    "models/docs.md": "{% docs status %}\nHow far the order has come: placed, shipped, completed or returned.\n{% enddocs %}\n",  # noqa: E501
}


@dataclass(frozen=True)
class _Model:
    name: str
    sql: str
    amounts: list[str]
    parent: str | None = None


def shop(count: int, scale: float) -> Project:
    count, random = max(3, round(count * scale)), Random(0)
    third = count // 3
    staging = [_staging(random, number) for number in range(count - 2 * third)]
    intermediate = [_intermediate(random, number, staging) for number in range(third)]
    marts = [_mart(random, number, intermediate) for number in range(third)]
    tables = [{"name": subject, "description": f"The {subject} as they were loaded."} for subject in _SUBJECTS]
    files = COMMON_FILES | _MACROS | {"dbt_project.yml": _PROJECT_FILE}
    files["models/sources.yml"] = _yaml(sources=[{"name": "raw", "tables": tables}])
    tests = 0
    for layer, models in {"staging": staging, "intermediate": intermediate, "marts": marts}.items():
        for start in range(0, len(models), _MODELS_IN_A_FOLDER):
            folder, inside = f"models/{layer}/area_{start}", models[start : start + _MODELS_IN_A_FOLDER]
            entries = [_properties(random, model) for model in inside]
            files |= {f"{folder}/{model.name}.sql": model.sql for model in inside}
            files[f"{folder}/_models.yml"] = _yaml(models=entries)
            tests += sum(len(column.get("data_tests", ())) for entry in entries for column in entry["columns"])
    return Project(f"{count:,} views and {tests:,} tests", files, _raw_tables())


def edit(turn: int, files: dict[str, str]) -> dict[str, str]:
    """One model gains a column, so an engine that missed the edit leaves another view."""
    [name] = (name for name in files if name.endswith(f"/{EDITED_MODEL}.sql"))
    return {name: files[name].replace("select * from renamed", f"select *, {turn} as edit_{turn} from renamed")}


def _staging(random: Random, number: int) -> _Model:
    subject, amounts = _SUBJECTS[number % len(_SUBJECTS)], random.sample(_AMOUNTS, random.randint(2, 4))
    columns = [f"{{{{ cents_to_units('{name}_cents') }}}} as {name}" for name in amounts]
    columns += [f"{{{{ clean_text('{name}') }}}} as {name}" for name in random.sample(_TEXTS, random.randint(1, 3))]
    listed = "".join(f"        {column},\n" for column in columns)
    sql = f"""-- The {subject} of store {number}, renamed and typed.
with source as (
    select * from {{{{ source('raw', '{subject}') }}}}
),

renamed as (
    select
        id,
        {{{{ surrogate_key(['id', '{number}']) }}}} as row_key,
        customer_id,
        status,
        payment_method,
{listed}        created_at
    from source
    where {{{{ recent('created_at') }}}}
)

select * from renamed
"""
    return _Model(f"stg_{subject}_{number}", sql, amounts)


def _intermediate(random: Random, number: int, parents: list[_Model]) -> _Model:
    left, right = random.choice(parents), random.choice(parents)
    measure = random.choice(right.amounts)
    sql = f"""{{{{ config(tags=['team_{number % 7}']) }}}}
{{% set amounts = {left.amounts} %}}

with by_method as (
    select
        customer_id,
        {{% for method in var('payment_methods') -%}}
        {{{{ sum_if('payment_method', method, '{measure}') }}}} as {{{{ method }}}}_{measure},
        {{% endfor -%}}
        count(*) as row_count
    from {{{{ ref('{right.name}') }}}}
    group by customer_id
)

select
    base.id,
    base.status,
    base.created_at,
    {{% for name in amounts -%}}
    coalesce(base.{{{{ name }}}}, 0) + {number} as {{{{ name }}}},
    {{% endfor -%}}
    by_method.*
from {{{{ ref('{left.name}') }}}} as base
left join by_method using (customer_id)
"""
    return _Model(f"int_activity_{number}", sql, left.amounts, left.name)


def _mart(random: Random, number: int, parents: list[_Model]) -> _Model:
    parent = random.choice(parents)
    first, second = random.sample(parent.amounts, 2)
    sql = f"""{{{{ config(unique_key='id', on_schema_change='append_new_columns', meta={{'report': {number}}}) }}}}

select
    id,
    status,
    {{%- for name in {parent.amounts} %}}
    {{{{ name }}}},
    {{{{ safe_divide(name, 'row_count') }}}} as {{{{ name }}}}_per_row,
    {{%- endfor %}}
    {{{{ safe_divide('{first}', '{second} + {number}') }}}} as {first}_ratio,
    {{% if var('show_customers', true) %}}customer_id,{{% endif %}}
    {{{{ dbt.date_trunc('{random.choice(("day", "month", "year"))}', 'created_at') }}}} as period,
    created_at
from {{{{ ref('{parent.name}') }}}}
{{% if is_incremental() %}}
where created_at > (select max(created_at) - interval {{{{ var('lookback_days') }}}} day from {{{{ this }}}})
{{% endif %}}
"""
    return _Model(f"fct_summary_{number}", sql, parent.amounts, parent.name)


def _properties(random: Random, model: _Model) -> dict[str, Any]:
    key_tests: list[Any] = ["unique", "not_null"]
    if model.parent and random.random() < 0.5:
        key_tests.append({"relationships": {"arguments": {"to": f"ref('{model.parent}')", "field": "id"}}})
    columns: list[dict[str, Any]] = [
        {"name": "id", "description": f"The key of {model.name}.", "data_tests": key_tests},
        {"name": "status", "description": "{{ doc('status') }}"},
        *({"name": name, "description": f"The {name} in the store's currency."} for name in model.amounts),
        {"name": "created_at", "description": "When the row was made, in UTC."},
    ]
    if random.random() < 0.6:
        columns[1]["data_tests"] = [{"accepted_values": {"arguments": {"values": list(_STATUSES)}}}]
    if random.random() < 0.6:
        columns[2]["data_tests"] = [{"at_least": {"arguments": {"minimum": 0}, "config": {"severity": "warn"}}}]
    return {
        "name": model.name,
        "description": f"One row for each id, with its {' and '.join(model.amounts)}.",
        "config": {"meta": {"contact": f"team_{random.randrange(7)}"}},
        "columns": columns,
    }


def _yaml(**sections: Any) -> str:
    return yaml.safe_dump({"version": 2, **sections}, sort_keys=False, width=120)


def _raw_tables() -> str:
    columns = [f"range * {step} % 9000 as {name}_cents" for step, name in enumerate(_AMOUNTS, 37)]
    columns += [f"' {name.title()} ' || range % 5 as {name}" for name in _TEXTS]
    rows = f"""
        select range as id, range % 20 as customer_id, {list(_STATUSES)}[range % 4 + 1] as status,
            ['card', 'transfer', 'voucher'][range % 3 + 1] as payment_method, {", ".join(columns)},
            timestamp '2024-01-01' + to_days(range::int) as created_at
        from range(100)
    """
    return "create schema raw;" + "".join(f"create table raw.{subject} as {rows};" for subject in _SUBJECTS)
