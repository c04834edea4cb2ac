{# DuckDB has one information schema for all attached databases. #}

{% macro duckdb__list_schemas(database) -%}
  {%- do return(run_query(
    'select schema_name from system.information_schema.schemata where '
    ~ dbt.strate_is_named('catalog_name', database))) -%}
{%- endmacro %}

{% macro duckdb__check_schema_exists(information_schema, schema) -%}
  {%- do return(run_query(
    'select count(*) from system.information_schema.schemata where '
    ~ dbt.strate_is_named('catalog_name', information_schema.database)
    ~ ' and ' ~ dbt.strate_is_named('schema_name', schema))) -%}
{%- endmacro %}

{% macro duckdb__list_relations_without_caching(schema_relation) -%}
  {%- do return(run_query(dbt.strate_relations_sql('system.information_schema', schema_relation))) -%}
{%- endmacro %}
