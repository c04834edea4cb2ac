{# Names that projects call from their overrides. On DuckDB each does what the default does. #}

{% macro duckdb__create_table_as(temporary, relation, compiled_code, language='sql') -%}
  {{ return(dbt.default__create_table_as(temporary, relation, compiled_code)) }}
{%- endmacro %}

{% macro duckdb__create_view_as(relation, sql) -%}
  {{ return(dbt.default__create_view_as(relation, sql)) }}
{%- endmacro %}

{% macro duckdb__create_schema(relation) -%}
  {{ return(dbt.default__create_schema(relation)) }}
{%- endmacro %}

{% macro duckdb__drop_schema(relation) -%}
  {{ return(dbt.default__drop_schema(relation)) }}
{%- endmacro %}

{% macro duckdb__drop_relation(relation) -%}
  {{ return(dbt.default__drop_relation(relation)) }}
{%- endmacro %}

{% macro duckdb__rename_relation(from_relation, to_relation) -%}
  {{ return(dbt.default__rename_relation(from_relation, to_relation)) }}
{%- endmacro %}

{% macro duckdb__get_columns_in_relation(relation) -%}
  {{ return(dbt.default__get_columns_in_relation(relation)) }}
{%- endmacro %}

{% macro duckdb__make_temp_relation(base_relation, suffix) -%}
  {{ return(dbt.default__make_temp_relation(base_relation, suffix)) }}
{%- endmacro %}

{% macro duckdb__snapshot_string_as_time(timestamp) -%}
  {{ return(dbt.default__snapshot_string_as_time(timestamp)) }}
{%- endmacro %}

{% macro duckdb__get_merge_sql(target, source, unique_key, dest_columns, incremental_predicates=none) -%}
  {{ return(dbt.default__get_merge_sql(target, source, unique_key, dest_columns, incremental_predicates)) }}
{%- endmacro %}

{% macro duckdb__get_delete_insert_merge_sql(target, source, unique_key, dest_columns, incremental_predicates) -%}
  {{ return(dbt.default__get_delete_insert_merge_sql(
    target, source, unique_key, dest_columns, incremental_predicates)) }}
{%- endmacro %}

{% macro duckdb__get_incremental_merge_sql(args_dict) -%}
  {{ return(dbt.default__get_incremental_merge_sql(args_dict)) }}
{%- endmacro %}

{% macro duckdb__get_incremental_default_sql(arg_dict) -%}
  {{ return(dbt.default__get_incremental_default_sql(arg_dict)) }}
{%- endmacro %}
