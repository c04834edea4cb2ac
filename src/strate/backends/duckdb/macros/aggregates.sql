{# Aggregate functions on DuckDB. #}

{# Unlike DuckDB's any_value, this may give NULL where other rows have a value. #}
{% macro duckdb__any_value(expression) -%}
  arbitrary({{ expression }})
{%- endmacro %}

{% macro duckdb__listagg(measure, delimiter_text="','", order_by_clause=none, limit_num=none) -%}
  {%- set ordered = order_by_clause or '' -%}
  {%- if limit_num -%}
    list_aggregate(list_slice(list({{ measure }} {{ ordered }}), 1, {{ limit_num }}), 'string_agg', {{ delimiter_text }})
  {%- else -%}
    string_agg({{ measure }}, {{ delimiter_text }} {{ ordered }})
  {%- endif -%}
{%- endmacro %}
