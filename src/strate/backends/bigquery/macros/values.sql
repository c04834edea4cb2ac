{# Casts, arrays, aggregates and set operators on BigQuery. #}

{% macro bigquery__safe_cast(field, type) -%}
  safe_cast({{ field }} as {{ type }})
{%- endmacro %}

{% macro bigquery__array_construct(inputs=[], data_type='int64') -%}
  {{ '' if inputs | length else 'array<' ~ data_type ~ '>' }}[{{ inputs | join(', ') }}]
{%- endmacro %}

{% macro bigquery__array_append(array, new_element) -%}
  array_concat({{ array }}, [{{ new_element }}])
{%- endmacro %}

{% macro bigquery__array_concat(array_1, array_2) -%}
  array_concat({{ array_1 }}, {{ array_2 }})
{%- endmacro %}

{% macro bigquery__bool_or(expression) -%}
  logical_or({{ expression }})
{%- endmacro %}

{% macro bigquery__listagg(measure, delimiter_text="','", order_by_clause=none, limit_num=none) -%}
  string_agg({{ measure }}, {{ delimiter_text }} {{ order_by_clause or '' }}{{ ' limit ' ~ limit_num if limit_num else '' }})
{%- endmacro %}

{% macro bigquery__except() -%}
  {{ return(' except distinct ') }}
{%- endmacro %}

{% macro bigquery__intersect() -%}
  {{ return(' intersect distinct ') }}
{%- endmacro %}
