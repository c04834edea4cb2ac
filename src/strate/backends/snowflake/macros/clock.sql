{# Snowflake's clock. #}

{% macro snowflake__current_timestamp() -%}
  convert_timezone('UTC', current_timestamp())
{%- endmacro %}

{% macro snowflake__current_timestamp_in_utc_backcompat() -%}
  cast({{ current_timestamp() }} as timestamp_ntz)
{%- endmacro %}

{% macro snowflake__snapshot_get_time() -%}
  cast({{ current_timestamp() }} as timestamp_ntz)
{%- endmacro %}

{% macro snowflake__snapshot_string_as_time(timestamp) -%}
  cast('{{ timestamp }}' as timestamp_ntz)
{%- endmacro %}
