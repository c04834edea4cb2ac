{# Rows from nothing on DuckDB. #}

{% macro duckdb__generate_series(upper_bound) -%}
  select generated_number from generate_series(1, {{ upper_bound }}) as numbers(generated_number)
{%- endmacro %}
