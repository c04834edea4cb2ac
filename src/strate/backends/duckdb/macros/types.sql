{# Types and casts on DuckDB. #}

{# FLOAT has four bytes here and eight on most warehouses; a project flag asks for eight. #}
{% macro duckdb__type_float() -%}
  {{ 'DOUBLE' if adapter.behavior.duckdb_float_as_double else api.Column.translate_type('float') }}
{%- endmacro %}

{% macro duckdb__safe_cast(field, type) -%}
  try_cast({{ field }} as {{ type }})
{%- endmacro %}
