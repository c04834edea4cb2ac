{# Spark has no information schema. #}

{% macro spark__list_schemas(database) -%}
  {%- do return(run_query('show schemas' ~ (' in ' ~ adapter.quote(database | trim('`')) if database else ''))) -%}
{%- endmacro %}

{% macro spark__check_schema_exists(information_schema, schema) -%}
  {%- do return(run_query('select ' ~ (1 if adapter.check_schema_exists(information_schema.database, schema) else 0))) -%}
{%- endmacro %}

{% macro spark__list_relations_without_caching(schema_relation) -%}
  {%- do return(run_query('show table extended in ' ~ schema_relation.without_identifier() ~ " like '*'")) -%}
{%- endmacro %}
