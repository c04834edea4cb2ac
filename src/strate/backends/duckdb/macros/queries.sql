{# Wrapped queries on DuckDB. #}

{# The result may be put inside DESCRIBE, which takes one statement, so the header runs by itself. #}
{% macro duckdb__get_empty_subquery_sql(select_sql, select_sql_header=none) -%}
  {%- do run_query(select_sql_header) if select_sql_header -%}
  {{ dbt.default__get_empty_subquery_sql(select_sql) }}
{%- endmacro %}
