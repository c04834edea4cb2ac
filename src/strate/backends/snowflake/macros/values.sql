{# Text, casts, arrays and aggregates on Snowflake. #}

{% macro snowflake__escape_single_quotes(expression) -%}
  {{ expression | replace("'", "\\'") }}
{%- endmacro %}

{% macro snowflake__bool_or(expression) -%}
  boolor_agg({{ expression }})
{%- endmacro %}

{% macro snowflake__array_construct(inputs=[], data_type=none) -%}
  array_construct({{ inputs | join(', ') }})
{%- endmacro %}

{% macro snowflake__cast(field, type) -%}
  {%- if type | lower in ('geography', 'geometry') -%}
    to_{{ type | lower }}({{ field }})
  {%- else -%}
    cast({{ field }} as {{ type }})
  {%- endif -%}
{%- endmacro %}

{# TRY_CAST reads only text, and gives no semi-structured type. #}
{% macro snowflake__safe_cast(field, type) -%}
  {%- if type | lower in ('geography', 'geometry') -%}
    try_to_{{ type | lower }}({{ field }})
  {%- elif type | lower in ('variant', 'array', 'object') -%}
    cast({{ field }} as {{ type }})
  {%- else -%}
    try_cast(cast({{ field }} as varchar) as {{ type }})
  {%- endif -%}
{%- endmacro %}
