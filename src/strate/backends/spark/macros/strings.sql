{# Text and casts on Spark and Databricks. #}

{# Before Spark 4, two quotes in a row end one literal and start the next. #}
{% macro spark__escape_single_quotes(expression) -%}
  {{ expression | replace("'", "\\'") }}
{%- endmacro %}

{% macro spark__safe_cast(field, type) -%}
  try_cast({{ field }} as {{ type }})
{%- endmacro %}

{% macro spark__snapshot_hash_arguments(args) -%}
  md5({% for arg in args %}coalesce(cast({{ arg }} as string), ''){{ '' if loop.last else " || '|' || " }}{% endfor %})
{%- endmacro %}
